// The call tree behind the flame graph. A branch finds its children only when they are wanted, so
// the work follows what is wide enough to see, and not the number of sites.
"use strict";

class Branch {
  /**
   * @param {Frame} frame
   * @param {Branch | null} parent
   * @param {{weight: Weight, inverted: boolean}} shape
   */
  constructor(frame, parent, shape) {
    this.frame = frame;
    this.parent = parent;
    this.shape = shape;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** @type {Site[]} */
    this.sites = [];
    this.now = 0;
    this.before = 0;
    // In a difference a site is as wide as it ever was, so that what has gone still shows.
    this.width = 0;
    this.estimated = false;
    /** @type {Branch[] | null} */
    this.found = null;
  }

  /** @param {Site} site */
  add(site) {
    const now = site.now[this.shape.weight];
    const before = site.before[this.shape.weight];
    if (now === 0 && before === 0) return;
    this.sites.push(site);
    this.now += now;
    this.before += before;
    this.width += Math.max(now, before);
    this.estimated ||= site.estimated;
  }

  /** @returns {Branch[]} the widest first */
  children() {
    if (this.found) return this.found;
    /** @type {Map<number, Branch>} */
    const byKey = new Map();
    for (const site of this.sites) {
      const { stack } = site;
      if (this.depth >= stack.length) continue;
      const frame = stack[this.shape.inverted ? stack.length - 1 - this.depth : this.depth];
      let child = byKey.get(frame.key);
      if (!child) byKey.set(frame.key, (child = new Branch(frame, this, this.shape)));
      child.add(site);
    }
    this.found = [...byKey.values()].sort((a, b) => b.width - a.width);
    return this.found;
  }
}

/**
 * @param {Site[]} sites
 * @param {Weight} weight
 * @param {boolean} inverted
 */
function makeTree(sites, weight, inverted) {
  const root = new Branch(makeLabel("all"), null, { weight, inverted });
  for (const site of sites) root.add(site);
  return root;
}
