// The judge's page. It takes a vote only on a pair that shows, and moves on only once that is saved.

import { fetchJson, getElement, showNotice, sleep, truncateText } from "./common.js";
import { getExpandedPane } from "./expanded-item.js";
import { focusItem, isTabbing } from "./focus.js";
import { InputGuard } from "./input-guard.js";
import { getShownPair, isPairReady } from "./items.js";
import { renderView } from "./judge-view.js";
import { deliverAnswer, postWithRetries, readUndeliveredAnswers } from "./outbox.js";
import { readText, rememberJudge, writeText } from "./storage.js";

const CHOICE_BY_KEY = { 1: "left", arrowleft: "left", 2: "right", arrowright: "right", t: "tie", s: "skip", u: "undo" };
const CONFIRMATIONS = { left: "Chose A.", right: "Chose B.", tie: "Tie.", skip: "Skipped.", undo: "Undone." };
const SUBJECTS = { left: "Your vote for A", right: "Your vote for B", tie: "Your vote for a tie", skip: "Your skip", undo: "Your undo" };
const VOTE_CHOICES = ["left", "right", "tie"];
const REJECTION_REASONS = {
  closed: "the study no longer needed that pair",
  superseded: "you had already answered that pair in another window",
};
const UNDO_NOTICES = {
  outdated: "Nothing was undone, because this page was out of date. Undo now applies to your latest answer.",
  repeated: "That answer was already undone.",
};
const REJECTION_KEY = `rejection:${location.pathname}`;
const MIN_VIEW_MS = 250; // a click this soon after a pair appears was aimed at something else
const SLOW_REQUEST_MS = 1000;
const POLL_INTERVALS_MS = { waiting: 2000, finished: 5000 }; // the organiser may reopen a finished study
const MAX_QUOTE_LENGTH = 40;

const guard = new InputGuard(updateControls);
const sharedPath = readText(location.pathname);
let view = null;
let pendingAnswer = null;
let latestChoice = null;
let rejection = readText(REJECTION_KEY);
let readyPair = null;
let pairReadyAt = 0;

const isAllowed = (choice) => !guard.isActive && (isPairReady() || !VOTE_CHOICES.includes(choice));

function updateControls() {
  for (const choice of Object.keys(CONFIRMATIONS)) {
    getElement(choice).ariaDisabled = !isAllowed(choice); // unlike `disabled`, this keeps the focus
    getElement(choice).classList.toggle("pending", pendingAnswer?.choice === choice);
  }
}

function updateReadiness() {
  if (isPairReady() && readyPair !== getShownPair()) {
    [readyPair, pairReadyAt] = [getShownPair(), performance.now()];
    guard.holdFor(MIN_VIEW_MS);
  }
  updateControls();
}

function showView(newView, confirmation = "") {
  view = newView;
  renderView(view, confirmation, rejection !== null);
  updateReadiness();
}

/** Return the result of `request`. If it is slow, show `notice` until the caller replaces it. */
async function waitForReply(request, notice) {
  const timer = setTimeout(() => showNotice(notice), SLOW_REQUEST_MS);
  try {
    return await request;
  } finally {
    clearTimeout(timer);
  }
}

/** Set the notice about a vote that was not counted, which stays until the judge answers again. */
function setRejection(text) {
  rejection = text;
  writeText(REJECTION_KEY, text);
}

/** Deliver `answer`, and show what the server made of it. */
async function sendAnswer(answer) {
  const { choice, subject } = (pendingAnswer = answer);
  updateControls();
  try {
    const notice = `${subject} is not saved yet, because the study does not respond. Trying again…`;
    const reply = await waitForReply(deliverAnswer(answer), notice);
    const reason = REJECTION_REASONS[reply.receipt];
    const undoNotice = reply.lost ? "Undone. The study cannot ask that pair again." : UNDO_NOTICES[reply.receipt];
    const isEffective = choice === "undo" ? reply.receipt === "undone" : !reason;
    if (isEffective) setRejection(null);
    else if (VOTE_CHOICES.includes(choice)) setRejection(`${subject} was not counted, because ${reason}.`);
    showNotice((choice === "undo" && undoNotice) || (rejection ?? ""));
    showView(reply, isEffective ? CONFIRMATIONS[choice] : "");
  } catch (error) {
    showNotice(`${subject} was not counted. ${error.message}`);
  } finally {
    pendingAnswer = null;
  }
}

function createAnswer(choice) {
  if (choice === "undo") return { choice, subject: SUBJECTS.undo, action: "undo", body: { undo: view.undo } };
  const [pair] = view.pairs;
  const seconds = isPairReady() ? Math.round(performance.now() - pairReadyAt) / 1000 : null;
  const text = pair[choice]?.kind === "text" ? pair[choice].content.trim().replace(/\s+/g, " ") : "";
  const subject = SUBJECTS[choice] + (text && ` (“${truncateText(text, MAX_QUOTE_LENGTH)}”)`);
  return { choice, subject, action: "vote", body: { number: pair.number, revision: pair.revision, choice, seconds } };
}

function submitChoice(choice) {
  if (!view || getElement(choice).hidden || getElement(choice).disabled) return;
  if (!isAllowed(choice)) {
    // A burst of clicks on one button is one answer, however long it lasts.
    if (choice === latestChoice && guard.isActive) guard.holdFor();
    return;
  }
  latestChoice = choice;
  guard.holdFor();
  guard.holdUntil(sendAnswer(createAnswer(choice)));
}

function handleShortcut(event) {
  if (event.repeat && event.key === "Enter") event.preventDefault(); // auto-repeat would click repeatedly
  const choice = CHOICE_BY_KEY[event.key.toLowerCase()];
  if (!choice || !shortcutToggle.checked || event.altKey || event.ctrlKey || event.metaKey || getExpandedPane()) return;
  // Arrow keys keep their default action on a player that Tab reached, and on horizontally scrollable content.
  const { target } = event;
  const isScrollable = target.closest(".item") && target.scrollWidth > target.clientWidth;
  const isSeeking = isTabbing() && target.matches("audio, video");
  if (event.key.startsWith("Arrow") && (event.shiftKey || isSeeking || isScrollable)) return;
  event.preventDefault();
  if (target.matches("button")) focusItem();
  if (!event.repeat) submitChoice(choice);
}

async function loadFirstView() {
  for (const answer of readUndeliveredAnswers()) await sendAnswer(answer);
  if (view) return;
  const notice = getElement("notice").textContent;
  try {
    showView(await waitForReply(postWithRetries("next", {}), "The study cannot be reached. Trying again…"));
    showNotice(notice || (rejection ?? ""));
  } catch (error) {
    showNotice(error.message);
  }
}

async function pollForPair() {
  const previousView = view;
  const newView = await fetchJson("next", {}).catch(() => null);
  if (!newView || view !== previousView || pendingAnswer) return;
  if (newView.pairs.length) guard.holdFor();
  showView(newView);
}

const shortcutToggle = getElement("shortcuts-enabled");
shortcutToggle.checked = readText("keys") !== "false";
shortcutToggle.addEventListener("change", () => writeText("keys", shortcutToggle.checked));
for (const choice of Object.keys(CONFIRMATIONS)) getElement(choice).addEventListener("click", () => submitChoice(choice));
document.addEventListener("keydown", handleShortcut);
document.addEventListener("itemstate", updateReadiness);
document.addEventListener("collapse", () => guard.holdFor()); // the buttons reappear under the pointer
if (sharedPath) Object.assign(getElement("switch-judge"), { hidden: false, href: `${sharedPath}#new` });

guard.holdFor(); // the click that opened this page may be repeated
await guard.holdUntil(loadFirstView());
if (view && sharedPath) rememberJudge(sharedPath, location.pathname, view.judge);
while (view) {
  await sleep(POLL_INTERVALS_MS[view.finished ? "finished" : "waiting"]);
  if (!view.pairs.length && !pendingAnswer && !document.hidden) await pollForPair();
}
