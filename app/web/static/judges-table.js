// The organiser's table of judges, and their links.

import { copyText, createRowButton, sendAction } from "./actions.js";
import { formatDecimal, formatPercent, getElement } from "./common.js";
import { createActionsColumn, createNameColumn, updateTable } from "./tables.js";

const FLAG_LABELS = { random: "looks random", contrary: "looks backwards" };
const LOOPBACK_HOSTS = ["localhost", "127.0.0.1", "[::1]"];

// A non-loopback origin is known to be reachable, unlike the server's own host name.
export const getAbsoluteUrl = (state, path) => (LOOPBACK_HOSTS.includes(location.hostname) ? state.base : location.origin) + path;

// The apostrophe keeps a spreadsheet from evaluating a name as a formula.
export const formatJudgeLinks = (state) =>
  state.judges.map(({ judge, link }) => `${judge.replace(/^["=+\-@]/, "'$&")}\t${getAbsoluteUrl(state, link)}`).join("\n");

export function renderJudges(state) {
  const getBadge = ({ flag, excluded }) => (excluded ? "excluded" : (FLAG_LABELS[flag] ?? ""));
  const renderActions = ({ judge, link, excluded }) => [
    createRowButton("Copy link", judge, () => copyText(getAbsoluteUrl(state, link))),
    createRowButton(excluded ? "Readmit" : "Exclude", judge, () =>
      sendAction("exclude", { judge, excluded: !excluded }, () => `${excluded ? "Readmitted" : "Excluded"} ${judge}.`)),
  ];
  const columns = [
    createNameColumn("Judge", getBadge),
    { title: "Votes", render: (row) => (state.quota ? `${row.votes} of ${state.quota}` : row.votes) },
    { title: "Seconds", render: (row) => formatDecimal(row.seconds, 1) },
    { title: "Reliability", render: (row) => formatDecimal(row.reliability) },
    { title: "Infit", render: (row) => formatDecimal(row.infit) },
    { title: "Chose A", render: (row) => formatPercent(row.left_share) },
    createActionsColumn(renderActions),
  ];
  const getClassName = (row) => (row.excluded ? "excluded" : row.flag ? "flagged" : "");
  updateTable(getElement("judges"), columns, state.judges.map((row) => ({ ...row, key: row.judge, className: getClassName(row) })));
}
