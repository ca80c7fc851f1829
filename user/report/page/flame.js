// The flame graph, root at the top. The canvas is only as large as its window, and sticks there
// while the rows scroll, since a stack can be deeper than a canvas may be tall.
"use strict";

const ROW_HEIGHT = 21;

/** @type {Record<FrameKind, {title: string, hue: number, spread: number, saturation: number}>} */
const KIND_COLOURS = {
  native: { title: "Native", hue: 29, spread: 30, saturation: 88 },
  java: { title: "Java", hue: 140, spread: 24, saturation: 48 },
  jit: { title: "Generated code", hue: 190, spread: 12, saturation: 58 },
  kernel: { title: "Kernel", hue: 255, spread: 16, saturation: 70 },
  label: { title: "", hue: 220, spread: 0, saturation: 14 },
};

/**
 * @param {string} text
 * @returns {number} from -0.5 to 0.5
 */
function scatter(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x1000193);
  return ((hash >>> 0) % 1000) / 1000 - 0.5;
}

/**
 * The functions of one module share a hue.
 * @param {{kind: FrameKind, module: string, name: string}} frame
 */
function frameColour({ kind, module, name }) {
  const { hue, spread, saturation } = KIND_COLOURS[kind];
  const lightness = (isDark() ? 62 : 73) + 8 * scatter(name) + (kind === "label" ? 10 : 0);
  const strength = saturation * (isDark() ? 0.8 : 1);
  return `hsl(${hue + spread * scatter(module)} ${strength}% ${lightness}%)`;
}

/** @param {number} change from -1, all gone, to 1, all new */
function changeColour(change) {
  const strength = Math.sqrt(Math.abs(change));
  const lightness = isDark() ? 70 - 4 * strength : 89 - 19 * strength;
  return `hsl(${change > 0 ? 6 : 216} ${8 + 78 * strength}% ${lightness}%)`;
}

/** @typedef {{branch: Branch, x: number, width: number}} Box */

class FlameGraph {
  /**
   * @param {{describe: (branch: Branch) => Content[], zoomed: () => void}} owner
   */
  constructor(owner) {
    this.owner = owner;
    this.window = byId("flame");
    this.canvas = /** @type {HTMLCanvasElement} */ (this.window.querySelector("canvas"));
    this.root = this.focus = makeTree([], "live", false);
    this.compared = false;
    /** @type {((frame: Frame) => boolean) | null} */
    this.matches = null;
    /** @type {Box[][]} */
    this.rows = [];
    /** @type {Box | undefined} */
    this.hovered = undefined;

    this.window.addEventListener("scroll", () => this.draw());
    this.canvas.addEventListener("mousemove", (event) => this.hover(event));
    this.canvas.addEventListener("mouseleave", () => this.hover(null));
    this.canvas.addEventListener("click", (event) => {
      const box = this.boxAt(event);
      if (box) this.zoom(box.branch);
    });
  }

  /** @param {Branch} branch */
  zoom(branch) {
    this.focus = branch;
    this.layOut();
    this.owner.zoomed();
  }

  layOut() {
    const width = this.window.clientWidth;
    const scale = width / this.focus.width;
    this.rows = [];
    this.hovered = undefined;
    for (let /** @type {Branch | null} */ branch = this.focus; branch; branch = branch.parent)
      this.rows.unshift([{ branch, x: 0, width }]);
    for (let row = this.rows[this.focus.depth]; ; this.rows.push(row)) {
      row = row.flatMap(({ branch, x }) => {
        const wide = branch.children().filter((child) => child.width * scale >= 0.5);
        return wide.map((child) => {
          const box = { branch: child, x, width: child.width * scale };
          x += box.width;
          return box;
        });
      });
      if (row.length === 0) break;
    }
    byId("flame-extent").style.height = `${this.rows.length * ROW_HEIGHT}px`;
    // A scroll bar may just have come or gone.
    if (this.window.clientWidth < width) this.layOut();
    else this.draw();
  }

  draw() {
    const { clientWidth, clientHeight, scrollTop } = this.window;
    this.canvas.width = clientWidth * devicePixelRatio;
    this.canvas.height = clientHeight * devicePixelRatio;
    this.canvas.style.height = `${clientHeight}px`;
    const pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `12px ${getComputedStyle(document.body).fontFamily}`;
    pen.textBaseline = "middle";
    const last = Math.min(this.rows.length, (scrollTop + clientHeight) / ROW_HEIGHT);
    for (let depth = Math.floor(scrollTop / ROW_HEIGHT); depth < last; depth++)
      for (const box of this.rows[depth]) this.drawBox(pen, box, depth * ROW_HEIGHT - scrollTop);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Box} box
   * @param {number} y
   */
  drawBox(pen, box, y) {
    const { branch, x } = box;
    const width = box.width > 3 ? box.width - 1 : box.width;
    const faded = this.matches ? !this.matches(branch.frame) : branch.depth < this.focus.depth;
    pen.globalAlpha = faded ? 0.22 : 1;
    pen.fillStyle = this.compared
      ? changeColour((branch.now - branch.before) / (branch.width || 1))
      : frameColour(branch.frame);
    pen.fillRect(x, y, width, ROW_HEIGHT - 1);
    pen.globalAlpha = faded ? 0.7 : 1;
    if (box === this.hovered) {
      pen.strokeStyle = isDark() ? "#fff" : "#1b2029";
      pen.strokeRect(x + 0.5, y + 0.5, width - 1, ROW_HEIGHT - 2);
    }
    if (width < 30) return;
    pen.fillStyle = faded && isDark() ? "#e6e9ee" : "#171a20";
    pen.fillText(fitText(pen, branch.frame.name, width - 10), x + 5, y + ROW_HEIGHT / 2);
  }

  /** @param {MouseEvent} event */
  boxAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.window.scrollTop) / ROW_HEIGHT)];
    return row?.find((box) => offsetX >= box.x && offsetX < box.x + box.width);
  }

  /** @param {MouseEvent | null} event */
  hover(event) {
    const box = event ? this.boxAt(event) : undefined;
    if (event && box) showTooltip(event, this.owner.describe(box.branch));
    else hideTooltip();
    if (box === this.hovered) return;
    this.hovered = box;
    this.canvas.style.cursor = box ? "pointer" : "";
    this.draw();
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} room
 */
function fitText(pen, text, room) {
  let shown = text;
  for (let length = text.length, width; (width = pen.measureText(shown).width) > room; ) {
    length = Math.min(length - 1, Math.floor((length * room) / width));
    if (length < 1) return "";
    shown = `${text.slice(0, length)}\u2026`;
  }
  return shown;
}
