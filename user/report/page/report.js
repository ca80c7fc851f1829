// The report that html.c embeds. There, text is an index into one list of strings, and the many
// sites, frames and mappings are arrays, in the order in which they are unpacked here.
"use strict";

/**
 * @typedef {"native" | "kernel" | "jit" | "java" | "label"} FrameKind
 * @typedef {{name: string, kind: FrameKind, module: string, file: string, line: number,
 *            inlined: boolean, plumbing: boolean, key: number}} Frame
 *          Plumbing only passes a request on. Frames of one name and kind share a key.
 * @typedef {{live: number, resident: number, blocks: number, allocated: number,
 *            allocations: number}} Weights
 * @typedef {keyof Weights} Weight
 * @typedef {{kind: string, category: string, verdict: string, rate: number, estimated: boolean,
 *            change: number, now: Weights, before: Weights, stack: Frame[], margin: string}} Site
 *          Its stack starts at the root. `before` is zero unless two reports are compared.
 * @typedef {{name: string, resident: number, change: number, committed: number, reserved: number,
 *            estimated: boolean, residentEstimated: boolean}} Category
 * @typedef {{start: string, size: number, access: string, resident: number, swap: number,
 *            category: string, owner: string, path: string}} Mapping
 * @typedef {{pid: number, serial: number, name: string, facts: string[], conclusion: string,
 *            notes: string[], rss: number, change: number, swap: number, lostEvents: number,
 *            overhead: number, categories: Category[], sites: Site[], map: Mapping[]}} Process
 * @typedef {{unixTimeMs: number, processes: Process[]}} Snapshot
 * @typedef {{elapsed: number, values: {serial: number, name: string, resident: number}[]}} Point
 * @typedef {{weight: Weight, now: Snapshot, before: Snapshot | null, timeline: Point[],
 *            watch: Watch | null}} Profile
 */

/** @type {Weights} */
const NOTHING = Object.freeze({ live: 0, resident: 0, blocks: 0, allocated: 0, allocations: 0 });

/** @type {Map<string, number>} */
const frameKeys = new Map();

/**
 * @param {Omit<Frame, "key">} fields
 * @returns {Frame}
 */
function makeFrame(fields) {
  const text = `${fields.kind} ${fields.name}`;
  const key = frameKeys.get(text) ?? frameKeys.size;
  frameKeys.set(text, key);
  return Object.assign(fields, { key });
}

/** @param {string} name */
function makeLabel(name) {
  const nowhere = { module: "", file: "", line: 0, inlined: false, plumbing: false };
  return makeFrame({ name, kind: "label", ...nowhere });
}

/** @param {Frame} frame */
function describePlace(frame) {
  const source = frame.line ? `${frame.file}:${frame.line}` : frame.file;
  return [frame.module, source, frame.inlined ? "inlined" : ""].filter(Boolean).join(", ");
}

/**
 * @param {any} packed
 * @param {string[]} text
 * @param {Frame[]} frames
 * @returns {Process}
 */
function unpackProcess(packed, text, frames) {
  /** @type {(row: any[]) => Site} */
  const site = ([kind, category, verdict, rate, estimated, change, weights, stack, margin]) => {
    const [live, resident, blocks, allocated, allocations] = weights;
    return {
      kind: text[kind], category: text[category], verdict: text[verdict], rate, change,
      estimated: Boolean(estimated), margin: text[margin],
      now: { live, resident, blocks, allocated, allocations },
      before: NOTHING,
      stack: stack.map((/** @type {number} */ index) => frames[index]),
    };
  };
  /** @type {(row: any[]) => Category} */
  const category = ([name, resident, change, committed, reserved, all, ofResident]) => ({
    name: text[name], resident, change, committed, reserved,
    estimated: Boolean(all), residentEstimated: Boolean(all || ofResident),
  });
  /** @type {(row: any[]) => Mapping} */
  const mapping = ([start, size, access, resident, swap, name, owner, path]) => ({
    start, size, access, resident, swap, category: text[name], owner: text[owner], path: text[path],
  });
  /** @type {(index: number) => string} */
  const string = (index) => text[index];
  return {
    ...packed,
    name: text[packed.name],
    conclusion: text[packed.conclusion],
    facts: packed.facts.map(string).filter(Boolean),
    notes: packed.notes.map(string),
    categories: packed.categories.map(category),
    sites: packed.sites.map(site),
    map: packed.map.map(mapping),
  };
}

/** @returns {Profile} */
function readProfile() {
  const packed = JSON.parse(byId("data").textContent ?? "");
  /** @type {string[]} */
  const text = packed.strings;
  /** @type {(row: any[]) => Frame} */
  const frame = ([name, kind, module, file, line, inlined, plumbing]) =>
    makeFrame({
      name: text[name], kind, module: text[module], file: text[file], line,
      inlined: Boolean(inlined), plumbing: Boolean(plumbing),
    });
  const frames = packed.frames.map(frame);
  /** @type {(snapshot: any) => Snapshot} */
  const snapshot = ({ unixTimeMs, processes }) => ({
    unixTimeMs,
    processes: processes.map((/** @type {any} */ each) => unpackProcess(each, text, frames)),
  });
  /** @type {(row: [number, number[][]]) => Point} */
  const point = ([elapsed, values]) => ({
    elapsed,
    values: values.map(([serial, name, resident]) => ({ serial, name: text[name], resident })),
  });
  return {
    weight: packed.weight,
    now: snapshot(packed.now),
    before: packed.before && snapshot(packed.before),
    timeline: packed.timeline.map(point),
    watch: packed.watch ? unpackWatch(packed.watch, text) : null,
  };
}
