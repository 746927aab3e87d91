import { createElement } from "./common.js";

/** Return the column that heads each row with its `key`, above a badge with the text `getBadge(row)`. */
export const createNameColumn = (title, getBadge = () => "") => ({
  title,
  isRowHeader: true,
  render: (row) => [createElement("bdi", { title: row.key }, row.key), createElement("span", { className: "badge" }, getBadge(row))],
});

export const createActionsColumn = (render) => ({
  title: createElement("span", { className: "visually-hidden" }, "Actions"),
  render,
});

/**
 * Update `table` in place, which preserves the focus and the scroll position.
 * @param columns Each has a `title` and `render(row)`, which returns text or elements. One has `isRowHeader`.
 * @param rows Each has a unique `key`, and optionally a `className`.
 */
export function updateTable(table, columns, rows) {
  const headers = columns.map(({ title, isRowHeader }) =>
    createElement("th", { scope: "col", className: isRowHeader ? "name" : "" }, title));
  updateChildren(table.createTHead(), [createElement("tr", {}, ...headers)]);

  const body = table.tBodies[0] ?? table.createTBody();
  const focused = body.contains(document.activeElement) ? document.activeElement : null;
  const staleRows = new Map([...body.rows].map((element) => [element.dataset.key, element]));
  const rowElements = rows.map((row) => {
    const element = staleRows.get(row.key) ?? createElement("tr");
    staleRows.delete(row.key);
    element.dataset.key = row.key;
    element.className = row.className ?? "";
    updateChildren(element, columns.map((column) => renderCell(column, row)));
    return element;
  });
  for (const element of staleRows.values()) element.remove();
  for (const [index, element] of rowElements.entries()) {
    if (body.rows[index] !== element) body.insertBefore(element, body.rows[index]);
  }
  if (focused && focused !== document.activeElement) {
    const key = focused.closest("tr")?.dataset.key ?? focused.dataset.key;
    const replacement = rowElements.find((element) => element.dataset.key === key)?.querySelector("button:last-child");
    (focused.isConnected ? focused : replacement)?.focus({ preventScroll: true });
  }
}

function renderCell({ title, render, isRowHeader }, row) {
  const cell = isRowHeader ? createElement("th", { scope: "row", className: "name" }) : createElement("td");
  if (typeof title === "string") cell.dataset.title = title;
  cell.append(...[render(row)].flat());
  return cell;
}

function updateChildren(parent, children) {
  for (const [index, child] of children.entries()) {
    const existing = parent.children[index];
    if (!existing) parent.append(child);
    else if (!existing.isEqualNode(child)) existing.replaceWith(child);
  }
}
