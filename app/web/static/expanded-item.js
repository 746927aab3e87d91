// Lets one item fill the window. Closing it fires a "collapse" event on the document.

import { focusItem } from "./focus.js";

export const getExpandedPane = () => document.querySelector(".item.expanded");

function expandPane(pane) {
  getExpandedPane()?.classList.remove("expanded");
  pane.classList.add("expanded");
  focusItem(pane);
}

function collapsePane(pane) {
  pane.classList.remove("expanded");
  focusItem(pane);
  document.dispatchEvent(new Event("collapse"));
}

const switchPane = (pane) => expandPane(pane.nextElementSibling ?? pane.previousElementSibling);

document.addEventListener("click", ({ target }) => {
  const pane = target.closest(".item");
  if (target.matches(".switch")) switchPane(pane);
  else if (target.matches(".expand, .collapse, .media img")) (pane === getExpandedPane() ? collapsePane : expandPane)(pane);
});

document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && getExpandedPane()) collapsePane(getExpandedPane());
});
