// Loads an item's file into its pane, and retries until it shows.

import { createElement, sleepBeforeRetry } from "./common.js";

const MAX_DECODE_FAILURES = 3; // while the server has the file, before the file is taken to be at fault
const STATUS_TEXTS = {
  loading: "Loading…",
  ready: "",
  undecodable: "This browser cannot show this item. Please skip.",
  removed: "This item was changed or removed. Please skip.",
};

const objectUrls = new FinalizationRegistry((url) => URL.revokeObjectURL(url));

const waitForEvent = (target, type, result) =>
  new Promise((resolve) => target.addEventListener(type, () => resolve(result), { once: true }));

/** Return whether `url` is "available", "removed" or "unreachable". */
async function probeUrl(url) {
  const response = await fetch(url, { method: "HEAD", cache: "no-store" }).catch(() => null);
  if (response?.ok) return "available";
  return [404, 410].includes(response?.status) ? "removed" : "unreachable";
}

/** Point `frame` at a complete local copy of its file, and return whether the download succeeded. */
async function downloadSource(frame) {
  const { hash } = new URL(frame.src);
  const blob = await fetch(frame.src).then((response) => response.ok && response.blob()).catch(() => null);
  if (!blob) return false;
  const objectUrl = URL.createObjectURL(blob);
  frame.src = objectUrl + hash;
  objectUrls.register(frame, objectUrl);
  return true;
}

/** Put `element`, which shows `url`, into `container`. Return "ready", or the result of `probeUrl`. */
async function showElement(container, element, url) {
  const isFrame = element.matches("iframe");
  const isEmbedded = element.matches("img, audio, video");
  // A frame fires "load" for an error page too, so the file is probed before and after.
  let availability = isEmbedded ? "available" : await probeUrl(url);
  if (availability !== "available") return availability;
  // A PDF viewer fires "load" before it has its document.
  if (element.matches("iframe.pdf") && !(await downloadSource(element))) return "unreachable";
  container.replaceChildren(element);
  if (!isFrame && !isEmbedded) return "ready";
  const readyEvent = element.matches("audio, video") ? "loadedmetadata" : "load";
  const isLoaded = await Promise.race([waitForEvent(element, readyEvent, true), waitForEvent(element, "error", false)]);
  if (isLoaded && !isFrame) return "ready";
  availability = await probeUrl(url);
  return isLoaded && availability === "available" ? "ready" : availability;
}

/**
 * Show the file at `url` for as long as `pane` is in the document.
 * It keeps `pane.dataset.state` up to date, and fires a bubbling "itemstate" event on each change.
 * @param createMedia Returns a new element that shows the file.
 */
export async function loadItem(pane, url, createMedia) {
  const [content, message] = [pane.querySelector(".content"), createElement("span")];
  const retryButton = createElement("button", {}, "Try again");
  pane.append(createElement("p", { className: "item-status" }, message, retryButton));
  const setState = (state) => {
    pane.dataset.state = state;
    message.textContent = STATUS_TEXTS[state];
    pane.dispatchEvent(new Event("itemstate", { bubbles: true }));
  };
  let [failureCount, decodeFailureCount] = [0, 0];
  do {
    setState("loading");
    const [container, element] = [createElement("div", { className: "media" }), createMedia()];
    content.replaceChildren(container);
    const result = await Promise.race([showElement(container, element, url), waitForEvent(retryButton, "click", "retry")]);
    if (result === "ready") {
      setState("ready");
      await waitForEvent(element, "error"); // a player can lose its connection later
    }
    content.replaceChildren();
    // A file that breaks off at the same point each time must not be reloaded forever.
    const isDecodeFailure = result === "available" || (result === "ready" && element.error?.code === MediaError.MEDIA_ERR_DECODE);
    if (isDecodeFailure) decodeFailureCount++;
    if (result === "removed" || decodeFailureCount >= MAX_DECODE_FAILURES) {
      setState(result === "removed" ? "removed" : "undecodable");
      await waitForEvent(retryButton, "click");
    } else if (result !== "retry") {
      setState("loading");
      await sleepBeforeRetry(isDecodeFailure ? 0 : failureCount++);
    }
  } while (pane.isConnected);
}
