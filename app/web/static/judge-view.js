// Renders the server's view of a judge: the progress, the pairs and the closing panels.

import { formatCount, getElement, setText } from "./common.js";
import { focusItem } from "./focus.js";
import { describePair, renderPair } from "./items.js";

/**
 * Render `view`.
 * @param confirmation What the screen reader announces first.
 * @param hasUncountedVote Whether the judge's latest vote was rejected.
 */
export function renderView(view, confirmation, hasUncountedVote) {
  const [pair] = view.pairs;
  const progress = view.quota ? `${view.votes} of ${view.quota}` : formatCount(view.votes, "vote");
  setText("question", (document.title = view.question));
  setText("judge", view.judge);
  setText("count", progress);
  Object.assign(getElement("progress-bar"), { hidden: !view.quota, max: view.quota ?? 1, value: view.votes });
  for (const choice of ["left", "right", "skip"]) getElement(choice).hidden = !pair;
  getElement("tie").hidden = !pair || !view.ties;
  getElement("undo").disabled = view.undo === null;
  getElement("controls").hidden = !pair && view.undo === null;
  renderPairs(view.pairs);
  for (const id of ["waiting-votes", "finished-votes"]) setText(id, describeSavedVotes(view.votes, hasUncountedVote));
  togglePanel("waiting", !pair && !view.finished);
  togglePanel("finished", !pair && view.finished);
  const description = pair ? describePair(pair) : "";
  if (confirmation || pair) getElement("live-region").textContent = `${confirmation} ${progress}. ${description}`;
}

function describeSavedVotes(voteCount, hasUncountedVote) {
  const noun = hasUncountedVote ? "other vote" : "vote";
  const saved = voteCount ? `Your ${formatCount(voteCount, noun)} ${voteCount === 1 ? "is" : "are"} saved.` : "";
  return hasUncountedVote ? `Your last vote was not counted. ${saved}` : saved;
}

// The second pair, if any, is preloaded in an invisible element.
function renderPairs(pairs) {
  const container = getElement("pairs");
  const numbers = pairs.map((pair) => String(pair.number));
  for (const child of [...container.children]) if (!numbers.includes(child.dataset.number)) child.remove();
  for (const [index, pair] of pairs.entries()) {
    const element = container.querySelector(`[data-number="${pair.number}"]`) ?? container.appendChild(renderPair(pair));
    element.classList.toggle("prefetched", index > 0);
  }
  container.hidden = pairs.length === 0;
  if (pairs.length && !document.activeElement.matches(":is(button, input, a, .content):not(.prefetched *)")) focusItem();
}

function togglePanel(id, isVisible) {
  const wasHidden = getElement(id).hidden;
  getElement(id).hidden = !isVisible;
  if (isVisible && wasHidden) getElement(id).querySelector("h2").focus();
}
