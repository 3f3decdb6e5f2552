"use strict";
// The scripts of this folder are joined into one. Text only ever enters the page as text nodes.
const byId = (id) => document.getElementById(id);
const run = JSON.parse(byId("data").textContent);
const flaky = new Set(run.flaky);
run.cells.forEach((cell, number) => {
  cell.number = number;
  cell.flags = [cell.attempts.length > 0 && "retried", flaky.has(cell.test) && "flaky"].filter(Boolean);
});
// Whether this run's evidence is beside the page: null until the marker loads or fails to.
let hasFolder = null;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}
const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
function put(id, ...children) {
  byId(id).replaceChildren();
  fill(byId(id), {}, children);
}
// The page's security policy forbids style attributes, but not this.
function styled(node, name, value) {
  node.style.setProperty(name, value);
  return node;
}

const fileAddress = (path) => `./${path.split("/").map(encodeURIComponent).join("/")}`;
const fileLink = (path) => hasFolder
  ? el("a", { href: fileAddress(path) }, path.split("/").pop())
  : el("span", { class: "quiet" }, `${path} (in the results folder)`);

function thumbnail(path, alt) {
  return Object.hasOwn(run.places, path ?? "") ? el("img", { src: run.pictures[run.places[path]], alt }) : null;
}

// The page's own copy at once, then the whole file if the folder has it.
function picture(path, alt) {
  const image = thumbnail(path, alt);
  if (!image) return null;
  image.draggable = false;
  if (hasFolder && !path.startsWith("heat map of ")) {
    const whole = new Image();
    whole.onload = () => { image.src = whole.src; };
    whole.src = fileAddress(path);
  }
  return image;
}

const figure = (content, caption) => content && el("figure", {}, content, el("figcaption", {}, caption));
const section = (title, ...parts) => parts.flat(Infinity).some(Boolean) && [el("h2", {}, title), parts];
const pairs = (entries) => entries.length > 0 &&
  el("dl", {}, entries.map(([name, value]) => [el("dt", {}, name), el("dd", {}, String(value))]));
const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? el("code", {}, part) : part));
const quiet = (...parts) => parts.some(Boolean) && el("p", { class: "quiet" }, parts);
const pill = (state, words) => el("span", { class: `pill ${state}` }, words);

function addCopyButton(box) {
  const line = box.querySelector("pre"), copy = el("button", {}, "Copy");
  copy.onclick = async () => {
    getSelection().selectAllChildren(line);
    const copied = navigator.clipboard?.writeText(line.textContent) ?? Promise.reject();
    copy.textContent = await copied.then(() => "Copied", () => "Selected");
  };
  return fill(box, {}, [copy]);
}
const command = (text) => text && addCopyButton(el("div", { class: "command" }, el("pre", {}, text)));

const spaced = (state) => state.replace("-", " ");
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const rounded = (value) => String(+value.toPrecision(Math.abs(value) < 1000 ? 3 : 6));
const duration = (seconds) => seconds < 90 ? `${seconds.toFixed(seconds < 1 ? 2 : 1)} s` : `${rounded(Math.round(seconds / 6) / 10)} min`;
const distinct = (values) => [...new Set(values)];
const sum = (values) => values.reduce((a, b) => a + b, 0);
const lowest = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const highest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const known = (value) => value !== null && value !== undefined;
function grouped(items, key) {
  const groups = new Map();
  for (const item of items) groups.get(key(item))?.push(item) ?? groups.set(key(item), [item]);
  return groups;
}
