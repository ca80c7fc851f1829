// A table that sorts by any column, and shows its rows a batch at a time.
"use strict";

/**
 * @template Row
 * @typedef {{title: string, className?: string, key: (row: Row) => number | string,
 *            cell?: (row: Row) => Content}} Column
 */

/**
 * @param {HTMLElement} target
 * @param {() => void} action
 */
function onActivate(target, action) {
  target.tabIndex = 0;
  target.onclick = action;
  target.onkeydown = (event) => event.key === "Enter" && action();
}

/** @template Row */
class Table {
  /**
   * @param {string} id
   * @param {number} batch
   * @param {((row: Row) => Content) | null} open  Gives what a click on a row reveals.
   */
  constructor(id, batch, open) {
    this.container = byId(id);
    this.batch = this.limit = batch;
    this.open = open;
    /** @type {Column<Row>[]} */
    this.columns = [];
    /** @type {Row[]} */
    this.rows = [];
    this.sortedBy = "";
    this.falling = true;
  }

  /**
   * @param {Column<Row>[]} columns
   * @param {Row[]} rows
   */
  show(columns, rows) {
    this.columns = columns;
    this.rows = rows;
    this.limit = this.batch;
    this.draw();
  }

  sorted() {
    const column = this.columns.find(({ title }) => title === this.sortedBy);
    if (!column) return this.rows;
    const sign = this.falling ? -1 : 1;
    return this.rows
      .map((row) => ({ row, key: column.key(row) }))
      .sort((a, b) => sign * (Number(a.key > b.key) - Number(a.key < b.key)))
      .map(({ row }) => row);
  }

  /** @param {Column<Row>} column */
  heading({ title, className = "" }) {
    const cell = element("th", className, title);
    if (title === this.sortedBy)
      cell.setAttribute("aria-sort", this.falling ? "descending" : "ascending");
    onActivate(cell, () => {
      // Figures start with the largest, and text with A.
      this.falling = title === this.sortedBy ? !this.falling : !className;
      this.sortedBy = title;
      this.draw();
    });
    return cell;
  }

  /** @param {Row} row */
  line(row) {
    const line = element("tr", "");
    for (const { className = "", key, cell } of this.columns) {
      const made = element("td", className, cell ? cell(row) : String(key(row)));
      made.title = typeof key(row) === "number" ? formatCount(Number(key(row))) : String(key(row));
      line.append(made);
    }
    const { open } = this;
    if (!open) return line;
    line.setAttribute("aria-expanded", "false");
    onActivate(line, () => {
      const wasOpen = line.getAttribute("aria-expanded") === "true";
      line.setAttribute("aria-expanded", String(!wasOpen));
      if (wasOpen) return line.nextElementSibling?.remove();
      const cell = element("td", "", open(row));
      cell.colSpan = this.columns.length;
      line.after(element("tr", "opened", cell));
    });
    return line;
  }

  draw() {
    const head = element("tr", "", ...this.columns.map((column) => this.heading(column)));
    const body = element("tbody", "");
    for (const row of this.sorted().slice(0, this.limit)) body.append(this.line(row));
    this.container.replaceChildren(element("table", "", element("thead", "", head), body));
    const left = this.rows.length - this.limit;
    if (left <= 0) return;
    const more = element("button", "", `Show more (${formatCount(left)} left)`);
    more.onclick = () => {
      this.limit += 200;
      this.draw();
    };
    this.container.append(more);
  }
}
