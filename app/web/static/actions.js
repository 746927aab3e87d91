// The organiser's requests. One runs at a time, and a double click sends only one.

import { createElement, fetchJson, formatError, setText, showNotice, truncateText } from "./common.js";
import { InputGuard } from "./input-guard.js";

const TOAST_DURATION_MS = 4000;
const MAX_TOAST_LENGTH = 100;

let toastTimer = null;
let refreshPage = null;

export const guard = new InputGuard(() => {
  for (const button of document.querySelectorAll("button.action")) button.ariaDisabled = guard.isActive;
});

/** Have `refresh` called, and awaited, after each action. */
export function setRefreshHandler(refresh) {
  refreshPage = refresh;
}

function showToast(text) {
  setText("toast", truncateText(text, MAX_TOAST_LENGTH));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setText("toast", ""), TOAST_DURATION_MS);
}

async function postAction(action, body, formatResponse) {
  try {
    const response = await fetchJson(action, body);
    showToast(formatResponse(response));
    showNotice(response.warning ?? "");
    await refreshPage();
    return true;
  } catch (error) {
    showNotice(formatError(error));
    return false;
  }
}

/** Post `body` to `action`, show `formatResponse(response)`, and return whether it succeeded. */
export async function sendAction(action, body, formatResponse) {
  if (guard.isActive) return false;
  guard.holdFor();
  return guard.holdUntil(postAction(action, body, formatResponse));
}

export async function copyText(text) {
  try {
    await navigator.clipboard.writeText(text);
    showToast("Copied.");
  } catch {
    prompt("Copy this:", text); // the Clipboard API is unavailable over plain HTTP
  }
}

/** Return a button with `text` that calls `onclick` for the table row with `key`. */
export function createRowButton(text, key, onclick) {
  const properties = { className: "action", ariaLabel: `${text}: ${key}`, ariaDisabled: guard.isActive };
  const button = createElement("button", { ...properties, onclick: () => guard.isActive || onclick() }, text);
  button.dataset.key = key;
  return button;
}

export const createWithdrawButton = (item, isWithdrawn) =>
  createRowButton(isWithdrawn ? "Restore" : "Withdraw", item, () =>
    sendAction("withdraw", { item, withdrawn: !isWithdrawn }, () => `${isWithdrawn ? "Restored" : "Withdrew"} ${item}.`));
