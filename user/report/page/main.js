// Ties the parts of the page to its controls.
"use strict";

/** @param {number} percent */
function describeOverhead(percent) {
  if (percent >= 400) return "400% or more";
  return percent < 0.1 ? "<0.1%" : `~${percent.toFixed(percent < 9.95 ? 1 : 0)}%`;
}

/**
 * @param {Profile} profile
 * @param {Scope} scope
 */
function showSummary({ now, before, watch }, { processes, categories, sites }) {
  const only = processes.length === 1 ? processes[0] : undefined;
  /** @param {Snapshot} snapshot */
  const when = ({ unixTimeMs }) =>
    new Date(unixTimeMs).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
  const several = watch ? `${processes.length} traced in ${watch.title}`
                        : `${processes.length} processes`;
  const title = only ? only.name : several;
  const facts = only ? [`pid ${only.pid}`, ...only.facts] : [];
  facts.push(when(now));
  if (before) facts.push(`compared with ${when(before)}`);
  document.title = `${title} \u2013 nmt-bpf`;
  byId("title").textContent = title;
  byId("subtitle").textContent = facts.join(" \u00b7 ");
  byId("conclusion").textContent = only && !before ? only.conclusion : "";

  const change = before
    ? sum(categories, (category) => category.change)
    : sum(processes, (process) => process.change);
  const swap = sum(processes, (process) => process.swap);
  const growing = sites.filter(({ verdict }) => verdict === "growing").length;
  /** @type {[string, Content | false][]} */
  const figures = [
    ["Resident", formatSize(sum(processes, (process) => process.rss))],
    ["Change", formatChange(change, formatSize) || "0 B"],
    ["Swapped out", swap > 0 && formatSize(swap)],
    ["Growing sites", `${formatCount(growing)} of ${formatCount(sites.length)}`],
    ["Events lost", formatCount(sum(processes, (process) => process.lostEvents))],
    ["Slowed by tracing", only ? describeOverhead(only.overhead) : false],
  ];
  byId("figures").replaceChildren();
  for (const [name, value] of figures)
    if (value)
      byId("figures").append(element("div", "", element("dt", "", name), element("dd", "", value)));

  byId("notes").replaceChildren();
  for (const { name, pid, notes, conclusion } of processes)
    for (const note of only ? notes : [conclusion, ...notes].filter(Boolean))
      byId("notes").append(element("li", "", only ? note : `${name} (${pid}): ${note}`));
}

class Page {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.weight = profile.weight;
    this.inverted = false;
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    /** @type {Scope} */
    this.scope = { processes: [], compared: false, categories: [], sites: [] };
    this.series = makeSeries([], undefined);
    this.flame = new FlameGraph({
      describe: (branch) => this.describe(branch),
      zoomed: () => this.showSites(),
    });
    /** @type {Table<Category>} */
    this.categories = new Table("categories", 9, null);
    /** @type {Table<Site>} */
    this.sites = new Table("sites", 15, listStack);
    /** @type {Table<Mapping>} */
    this.map = new Table("map", 15, null);
    this.map.sortedBy = "Resident";
    showWatch(profile.watch);
    this.connect();
    this.choose(undefined);
    // Their zeros would pass for the figures of the processes that are only watched.
    if (profile.watch && !profile.now.processes.length)
      for (const section of document.querySelectorAll("section"))
        section.hidden = section.id !== "watch-section";
  }

  connect() {
    const { processes } = this.profile.now;
    const chooser = /** @type {HTMLSelectElement} */ (byId("process"));
    chooser.hidden = processes.length < 2 || this.profile.before !== null;
    chooser.add(new Option("All processes"));
    for (const { name, pid, rss } of processes)
      chooser.add(new Option(`${name} (${pid}), ${formatSize(rss)}`));
    chooser.onchange = () => this.choose(processes[chooser.selectedIndex - 1]);

    for (const weight of WEIGHT_NAMES) {
      const button = element("button", "", WEIGHTS[weight].title);
      button.id = `weight-${weight}`;
      button.onclick = () => this.reshape(weight, this.inverted);
      byId("weights").append(button);
    }
    byId("invert").onclick = () => this.reshape(this.weight, !this.inverted);
    byId("theme").onclick = () => this.setTheme(!isDark());
    this.search.oninput = () => this.find();
    addEventListener("resize", () => this.draw());
    addEventListener("keydown", (event) => {
      if (event.key === "Escape") {
        this.search.value = "";
        this.flame.zoom(this.flame.root);
        this.find();
      } else if (event.key === "/" && event.target !== this.search) {
        event.preventDefault();
        this.search.focus();
      }
    });
  }

  /** @param {boolean} dark */
  setTheme(dark) {
    document.documentElement.classList.toggle("dark", dark);
    this.draw();
  }

  /** @param {Process | undefined} process */
  choose(process) {
    const scope = (this.scope = makeScope(this.profile, process));
    const only = scope.processes.length === 1 ? scope.processes[0] : undefined;
    this.series = makeSeries(this.profile.timeline, only);
    showSummary(this.profile, scope);
    this.categories.show(categoryColumns(this.series.bands), scope.categories);
    byId("map-section").hidden = !only?.map.length;
    this.map.show(mapColumns(only?.map ?? []), only?.map ?? []);
    this.flame.compared = scope.compared;
    this.reshape(this.weight, this.inverted);
  }

  /**
   * @param {Weight} weight
   * @param {boolean} inverted
   */
  reshape(weight, inverted) {
    this.weight = weight;
    this.inverted = inverted;
    for (const name of WEIGHT_NAMES)
      byId(`weight-${name}`).setAttribute("aria-pressed", String(name === weight));
    byId("invert").setAttribute("aria-pressed", String(inverted));
    /** @param {Site} site */
    const moved = (site) => Math.abs(site.now[weight] - site.before[weight]);
    if (this.scope.compared) this.scope.sites.sort((a, b) => moved(b) - moved(a));
    this.flame.root = this.flame.focus = makeTree(this.scope.sites, weight, inverted);
    this.draw();
    this.showSites();
  }

  draw() {
    drawChart(this.series);
    this.flame.layOut();
    /** @type {Set<FrameKind>} */
    const kinds = new Set();
    for (const row of this.flame.rows) for (const { branch } of row) kinds.add(branch.frame.kind);
    kinds.delete("label");
    const legend = this.scope.compared
      ? [withSwatch(changeColour(1), "Grew"), withSwatch(changeColour(0), "Unchanged"),
         withSwatch(changeColour(-1), "Shrank")]
      : [...kinds].map((kind) =>
          withSwatch(frameColour({ kind, module: "", name: "" }), KIND_COLOURS[kind].title));
    byId("legend").replaceChildren(...legend);
  }

  find() {
    const wanted = this.search.value.trim().toLowerCase();
    /** @type {Map<Frame, boolean>} */
    const known = new Map();
    /** @param {Frame} frame */
    const matches = (frame) => {
      let found = known.get(frame);
      if (found === undefined)
        known.set(frame, (found = `${frame.name}\n${frame.module}`.toLowerCase().includes(wanted)));
      return found;
    };
    this.flame.matches = wanted ? matches : null;
    this.flame.draw();
    this.showSites();
  }

  /** Lists the sites that are within the zoom and match the search. */
  showSites() {
    const { root, focus, matches } = this.flame;
    const { format, unit } = WEIGHTS[this.weight];
    const within = focus === root ? this.scope.sites : focus.sites;
    const sites = matches ? within.filter(({ stack }) => stack.some(matches)) : within;
    const amount = sum(sites, (site) => site.now[this.weight]);
    const shown = `${sites.some((site) => site.estimated) ? "~" : ""}${format(amount)} ${unit}`;
    const limits = [];
    if (focus !== root) limits.push(`under ${focus.frame.name}`);
    if (matches) limits.push(`matching \u201c${this.search.value.trim()}\u201d`);
    byId("flame-status").textContent = limits.length
      ? `${shown} ${limits.join(" and ")}: ${formatShare(amount, root.now)} of all. Esc resets.`
      : `${shown}. Click a frame to zoom.`;
    byId("sites-status").textContent = [formatCount(sites.length), ...limits].join(" ");
    this.sites.show(siteColumns(this.scope.compared, this.weight), sites);
  }

  /** @param {Branch} branch */
  describe({ frame, now, before, sites, estimated }) {
    const { format, unit } = WEIGHTS[this.weight];
    const share = formatShare(now, this.flame.root.now);
    const count = `${formatCount(sites.length)} site${sites.length === 1 ? "" : "s"}`;
    /** @type {Content[]} */
    const lines = [
      frame.name,
      // A box gathers every line of its function.
      element("span", "muted", describePlace({ ...frame, line: 0, inlined: false })),
      `${estimated ? "~" : ""}${format(now)} ${unit}, ${share} of all, in ${count}`,
    ];
    const change = formatChange(now - before, format) || "No change";
    if (this.scope.compared) lines.push(element("span", "", change, ` from ${format(before)}`));
    return lines;
  }
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
document.documentElement.classList.toggle("dark", prefersDark.matches);
const page = new Page(readProfile());
prefersDark.onchange = () => page.setTheme(prefersDark.matches);
