// The organiser's tables of the ranking and of the items whose source has changed.

import { createRowButton, createWithdrawButton, sendAction } from "./actions.js";
import { createElement, formatCount, formatDecimal, formatPercent, getElement, setText } from "./common.js";
import { createActionsColumn, createNameColumn, updateTable } from "./tables.js";

const MAX_ROWS = 300;
// Unicode does not decompose these letters into a base letter and an accent.
const BASE_LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", ħ: "h", ı: "i", ς: "σ", "’": "'" };

const normalizeSearchText = (text) =>
  text.normalize("NFKD").toLowerCase().replace(/\p{Mn}/gu, "").replace(/[^ -~]/g, (letter) => BASE_LETTERS[letter] ?? letter);

function renderInterval({ rank_low: low, rank_high: high }, itemCount) {
  if (low == null) return "–";
  const bar = createElement("span");
  bar.style.left = formatPercent((low - 1) / itemCount);
  bar.style.width = formatPercent((high - low + 1) / itemCount);
  return [`${low}–${high}`, createElement("span", { className: "interval", ariaHidden: true }, bar)];
}

export function renderRanking(state) {
  const query = getElement("search").value.trim();
  const normalizedQuery = normalizeSearchText(query);
  const withdrawnRows = state.withdrawn.map((item) => ({ item, isWithdrawn: true, className: "excluded" }));
  const rows = [...state.items, ...withdrawnRows].filter(({ item }) => !query || normalizeSearchText(item).includes(normalizedQuery));
  const formatScore = (row) => `${formatDecimal(row.score)} ± ${formatDecimal(row.score_se)}`;
  const columns = [
    { title: "Rank", render: (row) => row.rank ?? "–" },
    createNameColumn("Item", (row) => (row.isWithdrawn ? "withdrawn" : row.rank ? "" : "no votes yet")),
    { title: `${formatPercent(state.level)} ranks`, render: (row) => renderInterval(row, state.items.length) },
    { title: "Score", render: (row) => (row.rank ? formatScore(row) : "–") },
    ...(state.k ? [{ title: `In top ${state.k}`, render: (row) => formatPercent(row.p_top) }] : []),
    { title: "Votes", render: (row) => row.comparisons ?? "–" },
    createActionsColumn((row) => createWithdrawButton(row.item, row.isWithdrawn)),
  ];
  updateTable(getElement("ranking"), columns, rows.slice(0, MAX_ROWS).map((row) => ({ ...row, key: row.item })));
  const truncation = `The first ${MAX_ROWS} of ${formatCount(rows.length, "item")}. Search, or export all.`;
  setText("ranking-note", rows.length > MAX_ROWS ? truncation : rows.length ? "" : `No item matches “${query}”.`);
}

function replaceItem(item) {
  const question = `Show the new version of ${item} from now on? The votes on its old version are discarded for good.`;
  if (confirm(question)) sendAction("replace", { item }, () => `Replaced ${item}.`);
}

export function renderChangedItems(state) {
  const renderActions = ({ key, change }) => [
    ...(change === "edited" ? [createRowButton("Replace", key, () => replaceItem(key))] : []),
    createWithdrawButton(key, false),
  ];
  const columns = [createNameColumn("Item"), { title: "Change", render: (row) => row.change }, createActionsColumn(renderActions)];
  updateTable(getElement("changed-items"), columns, state.changed.slice(0, MAX_ROWS).map(([key, change]) => ({ key, change })));
  getElement("changes").hidden = state.changed.length === 0;
}
