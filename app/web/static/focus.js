// Keeps the keyboard focus on an item, unless the judge moves it with Tab.
// On a button, Space would vote again. In a player or a frame, the shortcut keys would be swallowed.

import { getShownPair } from "./items.js";

const root = document.documentElement;

export const isTabbing = () => root.classList.contains("is-tabbing");

/** Focus the content of `pane`, or by default of the expanded or else the first item on screen. */
export function focusItem(pane = document.querySelector(".expanded") ?? getShownPair()) {
  if (pane) pane.querySelector(".content").focus({ preventScroll: true });
  else if (document.activeElement.matches("button, input")) document.activeElement.blur();
}

function reclaimFocus() {
  // The browser is still moving the focus while it dispatches the event.
  setTimeout(() => {
    const element = document.activeElement;
    if (!isTabbing() && element.matches("audio, video, iframe")) focusItem(element.closest(".item"));
  });
}

function togglePlayback(event) {
  const player = event.target.matches(".content") && event.target.querySelector("audio, video");
  if (!player) return;
  event.preventDefault();
  if (event.repeat) return;
  if (player.paused) player.play().catch(() => {}); // the loader reports a file that cannot play
  else player.pause();
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Tab") root.classList.add("is-tabbing");
  if (event.key === " ") togglePlayback(event);
});
// Players and frames hide their clicks from the page, but not the pointer's approach.
for (const type of ["pointerdown", "pointermove"]) {
  document.addEventListener(type, () => root.classList.remove("is-tabbing"), { capture: true });
}
// A player keeps the focus until a control has acted, since its menu closes without it.
for (const type of ["play", "pause", "seeking", "volumechange", "ratechange"]) {
  document.addEventListener(type, reclaimFocus, { capture: true });
}
window.addEventListener("blur", reclaimFocus);
// A press focuses a button even if the pointer is released elsewhere, and no click follows.
document.addEventListener("mousedown", (event) => {
  if (event.target.closest("button")) event.preventDefault();
});
document.addEventListener("click", ({ target, detail }) => {
  if (detail > 0 && target.closest("#controls, footer input")) focusItem();
});

// Only one media element plays at a time.
document.addEventListener("play", ({ target }) => {
  for (const player of document.querySelectorAll("audio, video")) if (player !== target) player.pause();
}, { capture: true });
