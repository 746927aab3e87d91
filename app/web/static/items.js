// Renders a pair of items as DOM elements.

import { createElement, truncateText } from "./common.js";
import { loadItem } from "./item-loader.js";

const MAX_SHORT_TEXT_LENGTH = 120;

const isShortText = ({ kind, content }) =>
  kind === "text" && content.length <= MAX_SHORT_TEXT_LENGTH && !content.trim().includes("\n");

// The viewer's toolbar would show the title and author in the file's metadata.
const getViewerUrl = ({ kind, url }) => (kind === "pdf" ? `${url}#toolbar=0&view=FitH` : url);

const createPlayer = (tag, src, ariaLabel) =>
  createElement(tag, { src, ariaLabel, controls: true, preload: "auto", playsInline: true });

const RENDERERS = {
  empty: () => createElement("p", { className: "text short muted" }, "This item is empty."),
  text(item) {
    const className = isShortText(item) ? "text short" : "text";
    return createElement("div", { className, dir: "auto" }, isShortText(item) ? item.content.trim() : item.content);
  },
  markdown({ content }) {
    // The server rendered this markup, and escaped any HTML in the item.
    const element = createElement("div", { className: "markdown", dir: "auto", innerHTML: content });
    for (const link of element.querySelectorAll("a")) link.target = "_blank";
    return element;
  },
  image: ({ url }, label) => createElement("img", { src: url, alt: `Image ${label}`, className: "bitmap" }),
  drawing: ({ url }, label) => createElement("img", { src: url, alt: `Image ${label}`, className: "vector" }),
  audio: ({ url }, label) => createPlayer("audio", url, `Audio ${label}`),
  video: ({ url }, label) => createPlayer("video", url, `Video ${label}`),
  // Phones have no embedded viewer, and would download the file from a frame.
  pdf: (item, label) =>
    navigator.pdfViewerEnabled === false
      ? createElement("a", { href: item.url, target: "_blank", className: "text short" }, `Open document ${label}`)
      : createElement("iframe", { className: "pdf", src: getViewerUrl(item), title: `Document ${label}` }),
  html: ({ url }, label) => createElement("iframe", { sandbox: "", src: url, title: `Page ${label}` }),
};

function renderHeader(item, label, otherLabel) {
  const createButton = (className, text, ariaLabel = null) => createElement("button", { className, ariaLabel }, text);
  const header = createElement("header", {}, createElement("h2", {}, label));
  if (item.url && item.kind !== "audio" && item.kind !== "video") {
    const properties = { href: getViewerUrl(item), ariaLabel: `Open in a new tab: ${label}`, target: "_blank" };
    header.append(createElement("a", properties, "Open in a new tab"));
  }
  if (!isShortText(item) && item.kind !== "audio" && item.kind !== "empty") {
    header.append(createButton("expand", "Expand", `Expand ${label}`));
  }
  header.append(createButton("switch", `Show ${otherLabel}`), createButton("collapse", "Close"));
  return header;
}

function renderPane(item, label, otherLabel) {
  // Text is in the tab order, so that the keyboard can scroll it.
  const content = createElement("div", { className: "content", tabIndex: item.url ? -1 : 0 });
  const header = renderHeader(item, label, otherLabel);
  const pane = createElement("section", { className: "item", ariaLabel: `Item ${label}` }, header, content);
  const createContent = () => RENDERERS[item.kind](item, label);
  if (item.url) {
    loadItem(pane, item.url, createContent);
  } else {
    content.append(createContent());
    pane.dataset.state = "ready";
  }
  return pane;
}

function renderPrompt(context) {
  const text = createElement("div", { dir: "auto" }, context);
  return createElement("section", { className: "prompt", ariaLabel: "Prompt", tabIndex: 0 }, createElement("h2", {}, "Prompt"), text);
}

/** Return the element that shows the `left` and `right` items of question `number`, under any `context`. */
export function renderPair({ number, context, left, right }) {
  const panes = createElement("div", { className: "panes" }, renderPane(left, "A", "B"), renderPane(right, "B", "A"));
  const element = createElement("div", { className: "pair" }, ...(context ? [renderPrompt(context)] : []), panes);
  element.dataset.number = number;
  return element;
}

/** Return the element of the pair on screen, if any. */
export const getShownPair = () => document.querySelector(".pair:not(.prefetched)");

/** Return whether both items of the pair on screen can be seen. */
export const isPairReady = () => getShownPair()?.querySelectorAll('.item[data-state="ready"]').length === 2;

/** Return the screen reader's text for `pair`. An item that is not short text gives only its kind. */
export function describePair(pair) {
  const describeItem = (item) => (isShortText(item) ? item.content.trim() : item.kind);
  const prompt = pair.context ? `Prompt: ${truncateText(pair.context, MAX_SHORT_TEXT_LENGTH)} ` : "";
  return `${prompt}A: ${describeItem(pair.left)}. B: ${describeItem(pair.right)}.`;
}
