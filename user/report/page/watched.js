// The tables of a target that is a set of processes: who is watched, and their cgroups.
"use strict";

/**
 * @typedef {{pid: number, name: string, group: string, rss: number, change: number,
 *            verdict: string, rate: number, traced: string}} Watched
 * @typedef {{group: string, sizes: (number | null)[]}} Account
 * @typedef {{title: string, watched: Watched[], accounts: Account[]}} Watch
 */

const ACCOUNT_TITLES =
  ["Resident", "Charged", "Anonymous", "Cache", "Shared", "Kernel", "Limit", "Room"];

/**
 * @param {any} packed
 * @param {string[]} text
 * @returns {Watch}
 */
function unpackWatch(packed, text) {
  /** @type {(row: any[]) => Watched} */
  const watched = ([pid, name, group, rss, change, verdict, rate, traced]) => ({
    pid, name: text[name], group: text[group], rss, change, verdict: text[verdict], rate,
    traced: text[traced],
  });
  /** @type {(row: any[]) => Account} */
  const account = ([group, ...sizes]) => ({ group: text[group], sizes });
  return {
    title: text[packed.title],
    watched: packed.watched.map(watched),
    accounts: packed.accounts.map(account),
  };
}

/** @param {Watch | null} watch */
function showWatch(watch) {
  byId("watch-section").hidden = !watch;
  if (!watch) return;
  byId("watch-title").textContent = `Processes in ${watch.title}`;
  /** @type {Column<Watched>[]} */
  const columns = [
    { title: "Pid", key: (row) => row.pid },
    { title: "Process", className: "wide", key: (row) => row.name },
    { title: "Cgroup", className: "wide", key: (row) => row.group },
    amountColumn("Resident", (row) => row.rss, () => false),
    { title: "Change", key: (row) => row.change,
      cell: (row) => formatChange(row.change, formatSize) },
    { title: "Growth", key: (row) => row.rate,
      cell: (row) => (row.rate ? element("span", "grew", formatRate(row.rate)) : row.verdict) },
    { title: "Traced", key: (row) => row.traced },
  ];
  new Table("watched", 10, null).show(columns, watch.watched);

  /** @type {(title: string, index: number) => Column<Account>} */
  const size = (title, index) => ({
    title,
    key: (row) => row.sizes[index] ?? Infinity,
    cell: (row) => (row.sizes[index] === null ? "" : formatSize(Number(row.sizes[index]))),
  });
  /** @type {Column<Account>} */
  const group = { title: "Cgroup", className: "wide", key: (row) => row.group };
  if (watch.accounts.length)
    new Table("accounts", 10, null).show([group, ...ACCOUNT_TITLES.map(size)], watch.accounts);
}
