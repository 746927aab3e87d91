// Utilities for all pages. Strings are inserted as text nodes, so user input cannot become markup.

export const getElement = (id) => document.getElementById(id);

/** Create a `tag` element with the DOM `properties` and `children` (nodes or strings). */
export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Set the text of the element `id` only if it differs, which preserves the user's selection. */
export function setText(id, text) {
  if (getElement(id).textContent !== text) getElement(id).textContent = text;
}

export const showNotice = (text) => setText("notice", text);

export const formatNumber = (value) => value.toLocaleString("en");

export const formatDecimal = (value, digits = 2) =>
  value == null ? "–" : Number(value.toFixed(digits)).toFixed(digits).replace("-", "−"); // rounds first to avoid −0.00

export const formatPercent = (fraction) => (fraction == null ? "–" : `${Math.round(100 * fraction)}%`);

export const truncateText = (text, maxLength) => {
  const characters = [...text];
  return characters.length > maxLength ? `${characters.slice(0, maxLength - 1).join("")}…` : text;
};

export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** An HTTP 4xx response, which a retry cannot fix. */
export class ClientError extends Error {}

/** Request `action` under the page's path and return its JSON. With a `body`, the method is POST. */
export async function fetchJson(action, body, timeoutMs = 60_000) {
  const options = { signal: AbortSignal.timeout(timeoutMs) };
  const headers = { "content-type": "application/json" };
  if (body) Object.assign(options, { method: "POST", headers, body: JSON.stringify(body) });
  const response = await fetch(`${location.pathname}/${action}`, options);
  if (response.ok) return response.json();
  if (response.status === 413) throw new ClientError("The request is too large.");
  const { error } = await response.json();
  throw response.status < 500 ? new ClientError(error) : new Error(error);
}

export const formatError = (error) => (error instanceof ClientError ? error.message : "The study cannot be reached.");

/** Wait before a request is repeated, for longer with each `failureCount`. */
export const sleepBeforeRetry = (failureCount) => sleep(Math.min(3000, 250 * 2 ** failureCount));
