// The organiser's status line, figures and warnings.

import { createElement, formatCount, formatDecimal, formatNumber, getElement, setText, truncateText } from "./common.js";

const MAX_LISTED_LABELS = 5;
const MAX_LABEL_LENGTH = 60;

function listWarnings({ warnings, empty, source_error: sourceError }) {
  const labels = empty.slice(0, MAX_LISTED_LABELS).map((label) => truncateText(label, MAX_LABEL_LENGTH));
  const emptyWarning = `${formatCount(empty.length, "empty item")}: ${labels.join(", ")}${empty.length > labels.length ? ", …" : "."}`;
  return [sourceError, empty.length > 0 && emptyWarning, ...warnings].filter(Boolean);
}

export function renderStatistics(state) {
  const { comparisons, standing: validVotes, limits: { budget }, quota, judges, items, reliability } = state;
  const countJudges = (predicate) => judges.filter(predicate).length;
  const textById = {
    question: state.question,
    summary: `Study ${state.session} · ${formatCount(items.length, "item")} · strategy ${state.strategy}. Keep this page's address private.`,
    headline: `${state.headline}.`,
    reason: state.reason,
    confidence: state.confidence_note,
    votes: budget === null ? formatNumber(comparisons) : `${formatNumber(comparisons)} of ${formatNumber(budget)}`,
    "votes-note": `${formatDecimal((2 * validVotes) / items.length, 1)} comparisons per item. ${formatNumber(comparisons - validVotes)} excluded or withdrawn, ${formatNumber(state.undone)} undone, ${formatNumber(state.skipped)} skipped.`,
    "active-judges": `${countJudges((row) => row.votes > 0)} of ${judges.length}`,
    "active-judges-note": `have voted.${quota ? ` ${countJudges((row) => row.votes >= quota)} finished,` : ""} ${countJudges((row) => row.flag)} flagged, ${countJudges((row) => row.excluded)} excluded.`,
    "split-half": formatDecimal(reliability.split_half),
    "split-half-note": state.reliability_note,
    separation: formatDecimal(reliability.separation),
  };
  for (const [id, text] of Object.entries(textById)) setText(id, text);
  document.title = `${state.headline} · Organiser`;
  getElement("separation").parentElement.hidden = reliability.separation === null;
  getElement("add-items").hidden = state.leaderboard;
  getElement("status").classList.toggle("finished", state.finished);
  getElement("warnings").replaceChildren(...listWarnings(state).map((warning) => createElement("li", {}, warning)));
}
