"use strict";
// The scripts of this folder are joined into one. Text only ever enters the page as text nodes.
const byId = (id) => document.getElementById(id);
const run = JSON.parse(byId("data").textContent);
const flaky = new Set(run.flaky);
run.cells.forEach((cell, index) => { cell.href = `#cell-${index}`; });

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}
const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function picture(path, alt, sizes = [run.large, run.small]) {
  const size = sizes.find((size) => Object.hasOwn(size, path));
  return size && el("img", { src: run.pictures[size[path]], alt });
}
const figure = (image, caption) => image && el("figure", {}, image, el("figcaption", {}, caption));
const stateName = (cell) => cell.state.replace("-", " ");
const duration = (seconds) => (seconds < 90 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`);
const lowest = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const highest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
