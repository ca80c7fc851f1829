// Elements and figures. Text from a report only ever enters the page as text nodes.
"use strict";

/** @typedef {Node | string} Content */

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...Content} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} colour
 * @param {...Content} label
 */
function withSwatch(colour, ...label) {
  const swatch = element("span", "swatch");
  swatch.style.background = colour;
  return element("span", "", swatch, ...label);
}

/**
 * @param {MouseEvent} event
 * @param {Content[]} lines
 */
function showTooltip(event, lines) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...lines.map((line) => element("div", "", line)));
  tooltip.hidden = false;
  tooltip.style.left = "0";
  const { width, height } = tooltip.getBoundingClientRect();
  const below = event.clientY + 18 + height < innerHeight;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - width - 24))}px`;
  tooltip.style.top = `${below ? event.clientY + 18 : event.clientY - height - 10}px`;
}

function hideTooltip() {
  byId("tooltip").hidden = true;
}

function isDark() {
  return document.documentElement.classList.contains("dark");
}

/** @param {number} bytes */
function formatSize(bytes) {
  const units = ["B", "KB", "MB", "GB", "TB"];
  let unit = 0;
  for (; bytes >= 999.5 && unit < units.length - 1; unit++) bytes /= 1024;
  return `${bytes.toFixed(unit > 0 && bytes < 9.95 ? 1 : 0)} ${units[unit]}`;
}

/** @param {number} count */
function formatCount(count) {
  return count.toLocaleString("en-US");
}

/** @param {number} seconds */
function formatTime(seconds) {
  if (seconds < 59.5) return `${Number(seconds.toFixed(seconds < 10 ? 2 : 1))}s`;
  const whole = Math.round(seconds);
  const [large, small, names] =
    whole < 3600 ? [60, 1, "ms"] : whole < 86400 ? [3600, 60, "hm"] : [86400, 3600, "dh"];
  const rest = Math.floor((whole % large) / small);
  return `${Math.floor(whole / large)}${names[0]}${rest ? ` ${rest}${names[1]}` : ""}`;
}

/** @param {number} bytesPerSecond */
function formatRate(bytesPerSecond) {
  const perMinute = Math.abs(bytesPerSecond) * 60;
  return perMinute < 100 ? `${formatSize(perMinute * 60)}/h` : `${formatSize(perMinute)}/min`;
}

/**
 * @param {number} change
 * @param {(amount: number) => string} format
 * @returns {Content}
 */
function formatChange(change, format) {
  if (change === 0) return "";
  const [className, sign] = change > 0 ? ["grew", "+"] : ["shrank", "\u2212"];
  return element("span", className, sign + format(Math.abs(change)));
}

/**
 * @param {number} part
 * @param {number} whole
 */
function formatShare(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number} amount
 */
function sum(items, amount) {
  return items.reduce((total, item) => total + amount(item), 0);
}
