// What the page shows of a report: one process or all of them, alone or against a baseline.
"use strict";

/**
 * @typedef {{processes: Process[], compared: boolean, categories: Category[], sites: Site[]}} Scope
 */

/**
 * @param {Weights} a
 * @param {Weights} b
 * @returns {Weights}
 */
function addWeights(a, b) {
  return {
    live: a.live + b.live,
    resident: a.resident + b.resident,
    blocks: a.blocks + b.blocks,
    allocated: a.allocated + b.allocated,
    allocations: a.allocations + b.allocations,
  };
}

/**
 * @param {Process[]} processes
 * @param {((process: Process) => string) | null} rootName
 */
function sitesOf(processes, rootName) {
  return processes.flatMap((process) => {
    if (!rootName) return process.sites;
    const root = makeLabel(rootName(process));
    return process.sites.map((site) => ({ ...site, stack: [root, ...site.stack] }));
  });
}

/**
 * Pairs sites by their names, which two runs of a program share even if their lines have moved.
 * @param {Site[]} now
 * @param {Site[]} before
 */
function compareSites(now, before) {
  /** @type {Map<string, Site>} */
  const paired = new Map();
  /** @param {Site} site */
  const pairOf = (site) => {
    const key = site.kind + site.stack.map((frame) => frame.key).join();
    const pair = paired.get(key) ?? { ...site, now: NOTHING, verdict: "unknown", rate: 0 };
    paired.set(key, pair);
    pair.estimated ||= site.estimated;
    return pair;
  };
  for (const site of now) {
    const pair = pairOf(site);
    pair.now = addWeights(pair.now, site.now);
    pair.rate += site.verdict === "growing" ? site.rate : 0;
    if (pair.verdict !== "growing") pair.verdict = site.verdict;
  }
  for (const site of before) {
    const pair = pairOf(site);
    pair.before = addWeights(pair.before, site.now);
  }
  return [...paired.values()];
}

/**
 * @param {Process[]} now
 * @param {Process[] | null} before
 */
function categoriesOf(now, before) {
  /** @type {Map<string, Category>} */
  const totals = new Map();
  /** @param {Category} category */
  const totalOf = (category) => {
    const empty = { ...category, resident: 0, change: 0, committed: 0, reserved: 0 };
    const total = totals.get(category.name) ?? empty;
    totals.set(category.name, total);
    total.estimated ||= category.estimated;
    total.residentEstimated ||= category.residentEstimated;
    return total;
  };
  for (const category of now.flatMap((process) => process.categories)) {
    const total = totalOf(category);
    total.resident += category.resident;
    total.committed += category.committed;
    total.reserved += category.reserved;
    total.change += before ? category.resident : category.change;
  }
  for (const category of (before ?? []).flatMap((process) => process.categories))
    totalOf(category).change -= category.resident;
  return [...totals.values()].sort((a, b) => b.resident - a.resident);
}

/**
 * @param {Profile} profile
 * @param {Process | undefined} chosen  All of them, if none is.
 * @returns {Scope}
 */
function makeScope({ now, before }, chosen) {
  const processes = chosen ? [chosen] : now.processes;
  const many = processes.length > 1 || (before?.processes.length ?? 0) > 1;
  if (!before) {
    const sites = sitesOf(processes, many ? ({ name, pid }) => `[${name} pid=${pid}]` : null);
    return { processes, compared: false, sites, categories: categoriesOf(processes, null) };
  }
  /** @type {((process: Process) => string) | null} */
  const root = many ? ({ name }) => `[${name}]` : null;
  return {
    processes,
    compared: true,
    sites: compareSites(sitesOf(processes, root), sitesOf(before.processes, root)),
    categories: categoriesOf(processes, before.processes),
  };
}
