// The columns of the page's three tables.
"use strict";

/** @type {Record<Weight, {title: string, unit: string, format: (amount: number) => string}>} */
const WEIGHTS = {
  live: { title: "Live", unit: "live", format: formatSize },
  resident: { title: "Resident", unit: "resident", format: formatSize },
  blocks: { title: "Blocks", unit: "live blocks", format: formatCount },
  allocated: { title: "Allocated", unit: "allocated", format: formatSize },
  allocations: { title: "Allocations", unit: "allocations", format: formatCount },
};
const WEIGHT_NAMES = /** @type {Weight[]} */ (Object.keys(WEIGHTS));

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number} key
 * @param {(row: Row) => boolean} isEstimate
 * @returns {Column<Row>}
 */
function amountColumn(title, key, isEstimate, format = formatSize) {
  return { title, key, cell: (row) => (isEstimate(row) ? "~" : "") + format(key(row)) };
}

/**
 * @param {Band[]} bands
 * @returns {Column<Category>[]}
 */
function categoryColumns(bands) {
  /** @param {Category} category */
  const label = ({ name }) =>
    withSwatch(bands.find((band) => band.name === name)?.colour ?? REST_COLOUR, name);
  return [
    { title: "Category", className: "wide", key: (row) => row.name, cell: label },
    amountColumn("Resident", (row) => row.resident, (row) => row.residentEstimated),
    { title: "Change", key: (row) => row.change,
      cell: (row) => formatChange(row.change, formatSize) },
    amountColumn("Committed", (row) => row.committed, (row) => row.estimated),
    amountColumn("Reserved", (row) => row.reserved, (row) => row.estimated),
  ];
}

/**
 * The index of the innermost frame that is not plumbing, or else of the innermost.
 * @param {Site} site
 */
function originOf({ stack }) {
  let origin = stack.length - 1;
  while (origin >= 0 && (stack[origin].plumbing || stack[origin].kind === "label")) origin--;
  return origin < 0 ? stack.length - 1 : origin;
}

/** @param {Site} site */
function callers(site) {
  const [first, ...rest] = site.stack.slice(0, originOf(site) + 1).slice(-4).reverse();
  const outer = rest.map(({ name }) => ` \u2190 ${name}`).join("");
  return element("span", "", first.name, element("span", "muted", outer));
}

/** @param {Site} site */
function verdictOf({ verdict, rate }) {
  if (verdict === "growing") return element("span", "grew", `growing ${formatRate(rate)}`);
  return element("span", "muted", verdict);
}

/**
 * @param {boolean} compared
 * @param {Weight} weight
 * @returns {Column<Site>[]}
 */
function siteColumns(compared, weight) {
  /** @type {(site: Site) => number} */
  const change = (site) => (compared ? site.now[weight] - site.before[weight] : site.change);
  const changed = WEIGHTS[compared ? weight : "resident"];
  /** @type {(name: Weight) => Column<Site>} */
  const amount = (name) => {
    const { title, format } = WEIGHTS[name];
    /** @type {Column<Site>} */
    const column = amountColumn(title, (site) => site.now[name], (site) => site.estimated, format);
    if (name !== "live" || compared) return column;
    return { ...column, cell: (site) => `${column.cell?.(site)}${site.margin}` };
  };
  return [
    { title: "Site", className: "wide code", cell: callers,
      key: (site) => site.stack[originOf(site)].name },
    { title: "Category", className: "text", key: (site) => site.category },
    { title: "Kind", className: "text", key: (site) => site.kind },
    { title: "Verdict", cell: verdictOf,
      key: (site) => (site.verdict === "growing" ? site.rate : 0) },
    { title: `${changed.title} change`, key: change,
      cell: (site) => formatChange(change(site), changed.format) },
    ...WEIGHT_NAMES.map(amount),
  ];
}

/** @param {Site} site */
function listStack({ stack }) {
  const list = element("ol", "stack");
  for (const frame of stack) {
    const place = element("span", "muted", ` ${describePlace(frame)}`);
    list.prepend(element("li", "", withSwatch(frameColour(frame), frame.name, place)));
  }
  return list;
}

/** @param {Mapping[]} rows @returns {Column<Mapping>[]} */
function mapColumns(rows) {
  /** @type {Column<Mapping>} */
  const address =
    { title: "Address", className: "text code", key: (row) => row.start.padStart(16, "0") };
  return [
    // A page that is served has none.
    ...(rows.some((row) => row.start !== "0") ? [address] : []),
    amountColumn("Size", (row) => row.size, () => false),
    amountColumn("Resident", (row) => row.resident, () => false),
    amountColumn("Swap", (row) => row.swap, () => false),
    { title: "Access", className: "text code", key: (row) => row.access },
    { title: "Category", className: "text", key: (row) => row.category },
    { title: "Owner", className: "wide",
      key: (row) => [row.owner, row.path].filter(Boolean).join(", ") },
  ];
}
