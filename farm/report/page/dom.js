"use strict";
// What the report and the review page share. Text only ever enters a page as text nodes.
const byId = (id) => document.getElementById(id);
const run = JSON.parse(byId("data").textContent);
// Give it one literal in double quotes: that is how the catalogue finds the text.
const _ = (text, fields = {}) => run.messages[text].replace(/\{(\w+)\}/g, (whole, name) => fields[name] ?? whole);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}
const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
function put(id, ...children) {
  byId(id).replaceChildren();
  fill(byId(id), {}, children);
}
// The page's security policy forbids style attributes, but not this.
function styled(node, name, value) {
  node.style.setProperty(name, value);
  return node;
}
const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? el("code", {}, part) : part));

function addCopyButton(box) {
  const line = box.querySelector("pre"), copy = el("button", {}, _("Copy"));
  copy.onclick = async () => {
    getSelection().selectAllChildren(line);
    const copied = navigator.clipboard?.writeText(line.textContent) ?? Promise.reject();
    copy.textContent = await copied.then(() => _("Copied"), () => _("Selected"));
  };
  return fill(box, {}, [copy]);
}
const command = (text) => text && addCopyButton(el("div", { class: "command" }, el("pre", {}, text)));
const quoted = (word) => (/^[\w:.-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
const approveCommand = (start, ids) => [start, ...ids.map((id) => `--image ${quoted(id)}`)].join(" ");

// Two images, one over the other. `over` shows to the left of a line that can be moved.
function slider(under, over) {
  const box = el("div", { class: "slider", role: "slider", tabindex: 0, "aria-label": _("One picture over the other") }, under, over, el("span"));
  const move = (percent) => {
    const at = Math.round(Math.min(100, Math.max(0, percent)));
    styled(box, "--at", `${at}%`).setAttribute("aria-valuenow", at);
  };
  const follow = (event) => {
    const { left, width } = box.getBoundingClientRect();
    move((100 * (event.clientX - left)) / width);
  };
  box.onpointerdown = (event) => { box.setPointerCapture(event.pointerId); follow(event); };
  box.onpointermove = (event) => { if (box.hasPointerCapture(event.pointerId)) follow(event); };
  box.onkeydown = (event) => {
    const by = { ArrowLeft: -5, ArrowRight: 5, Home: -100, End: 100 }[event.key];
    if (!by) return;
    event.preventDefault();
    move(Number(box.getAttribute("aria-valuenow")) + by);
  };
  move(50);
  return box;
}
