// The organiser's page: its polling and its forms.

import { copyText, guard, sendAction, setRefreshHandler } from "./actions.js";
import { fetchJson, formatCount, formatError, getElement, showNotice, sleep } from "./common.js";
import { formatJudgeLinks, getAbsoluteUrl, renderJudges } from "./judges-table.js";
import { renderChangedItems, renderRanking } from "./ranking-table.js";
import { renderStatistics } from "./statistics.js";

const POLL_INTERVAL_MS = 2000;
const AIM_MS = 600; // the time from the pointer's last movement to its click
const MAX_AIM_DELAY_MS = 3000;
const LIMIT_NAMES = ["budget", "quota", "confidence"];

let state = null;
let isDisconnected = false;
let requestCount = 0;
let pointer = null;
const editedLimits = new Set();

/** Return the label of the row button under the pointer, if any. */
const getPointedButton = () => pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest("td button")?.ariaLabel;

/** Wait briefly while the pointer is homing in on a row's button, so that the row does not move. */
async function waitForPointer() {
  const deadline = performance.now() + MAX_AIM_DELAY_MS;
  while (getPointedButton() && performance.now() < Math.min(deadline, pointer.time + AIM_MS)) await sleep(100);
}

function renderState() {
  const pointedButton = getPointedButton();
  for (const render of [renderStatistics, renderChangedItems, renderRanking, renderJudges]) render(state);
  for (const name of LIMIT_NAMES) if (!editedLimits.has(name)) setValue(`${name}-limit`, state.limits[name] ?? "");
  setValue("shared-link", getAbsoluteUrl(state, state.shared));
  // A click that is already on its way was meant for the button that was there before.
  if (pointedButton && getPointedButton() !== pointedButton) guard.holdFor();
}

function setValue(id, value) {
  if (getElement(id).value !== String(value)) getElement(id).value = value;
}

async function refreshState(isPoll = false) {
  const requestNumber = ++requestCount;
  try {
    const newState = await fetchJson("standings");
    if (isPoll) await waitForPointer();
    if (isPoll && requestNumber !== requestCount) return; // an action has fetched a newer state
    state = newState;
  } catch (error) {
    isDisconnected = true;
    return showNotice(formatError(error));
  }
  if (isDisconnected) showNotice("");
  isDisconnected = false;
  renderState();
}

function addSubmitHandler(formId, submitForm) {
  getElement(formId).addEventListener("submit", (event) => {
    event.preventDefault();
    if (state) submitForm(event.target);
  });
}

function readLimit(name) {
  if (!editedLimits.has(name)) return state.limits[name];
  const { value } = getElement(`${name}-limit`);
  return value === "" ? null : Number(value);
}

const formatAddedItems = ({ added }) => `Added ${formatCount(added, "new item")}.`;
addSubmitHandler("add-items", async (form) => {
  if (await sendAction("items", { items: getElement("items").value }, formatAddedItems)) form.reset();
});
addSubmitHandler("add-judges", async (form) => {
  const names = getElement("names").value;
  const formatResponse = ({ added }) => `Added ${formatCount(added, "judge")}.`;
  if (await sendAction("judges", names.trim() ? { names } : { count: 1 }, formatResponse)) form.reset();
});
addSubmitHandler("limits", async () => {
  const limits = Object.fromEntries(LIMIT_NAMES.map((name) => [name, readLimit(name)]));
  if (await sendAction("limits", limits, () => "Saved the limits.")) editedLimits.clear();
});
for (const name of LIMIT_NAMES) getElement(`${name}-limit`).oninput = () => editedLimits.add(name);
getElement("reload-items").onclick = () => sendAction("reread", {}, formatAddedItems);
getElement("search").oninput = () => state && renderRanking(state);
getElement("copy-shared").onclick = () => copyText(getElement("shared-link").value);
getElement("copy-all").onclick = () => state && copyText(formatJudgeLinks(state));
for (const link of document.querySelectorAll("nav a")) link.href = `${location.pathname}/${link.id}`;
for (const type of ["pointermove", "pointerdown"]) {
  document.addEventListener(type, ({ clientX: x, clientY: y }) => (pointer = { x, y, time: performance.now() }));
}
setRefreshHandler(refreshState);

while (true) {
  if (!document.hidden || !state) await refreshState(true);
  await sleep(POLL_INTERVAL_MS);
}
