// Tables on the page, and as CSV files.
"use strict";

// A longer table is cut short on the page. Its file has every row.
const MOST_SHOWN_ROWS = 500;

// The first `textColumns` name a row, and the others are figures. A cell is text, a number or an element.
function fillTable(table, headings, rows, textColumns = 1) {
  function line(cells, tag) {
    const cell = (content, n) => element(tag, { className: n < textColumns ? "text" : "" }, content instanceof Node ? content : String(content));
    return element("tr", {}, ...cells.map(cell));
  }
  const more = `The first ${MOST_SHOWN_ROWS} of ${plural(rows.length, "row")}. The CSV file has them all.`;
  table.replaceChildren(
    ...(rows.length > MOST_SHOWN_ROWS ? [element("caption", {}, more)] : []),
    element("thead", {}, line(headings, "th")),
    element("tbody", {}, ...rows.slice(0, MOST_SHOWN_ROWS).map((cells) => line(cells, "td"))),
  );
}

// `columns` are pairs of a heading and a function from a row, and its number, to its cell.
function showColumns(id, columns, rows, textColumns) {
  const cells = rows.map((row, n) => (n < MOST_SHOWN_ROWS ? columns.map(([, cellOf]) => cellOf(row, n)) : []));
  fillTable(byId(id), columns.map(([heading]) => heading), cells, textColumns);
}

// As io/spreadsheets.py does, keeps a spreadsheet from running a name as a formula.
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const isFormula = /^[=+\-@\t\r]/.test(value) && !/^-(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/.test(value);
  const text = isFormula ? `'${value}` : value;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

const csvText = (rows) => [Object.keys(rows[0] ?? {}), ...rows.map(Object.values)].map((cells) => `${cells.map(csvCell)}\n`).join("");
