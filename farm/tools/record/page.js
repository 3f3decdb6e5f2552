// The phone's words reach the page only through textContent, so they stay text.
"use strict";

const TOOLS = ["tap", "tier", "prompt", "seed", "steps", "long_press", "text", "wait"];
const POLL_MS = 250;
const byId = (id) => document.getElementById(id);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const drawn = new Map();
let words = {};
let ended = false;
let commands = 0;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// A button that is replaced between the press and the release loses its click.
function fill(id, items, build) {
  const key = JSON.stringify(items);
  if (drawn.get(id) !== key) byId(id).replaceChildren(...items.map(build));
  drawn.set(id, key);
}

function chooseTool(name) {
  document.querySelector(`#tools [value=${name}]`).checked = true;
  byId("text").hidden = !["text", "steps"].includes(name);
}

async function send(command) {
  if (document.body.classList.contains("busy")) return;
  if (command.do === "reinstall" && !confirm(words.reinstall_help)) return;
  document.body.classList.add("busy");
  byId("problem").textContent = "";
  ended = command.do === "close";
  try {
    const reply = await (await fetch("do", { method: "POST", body: JSON.stringify(command) })).json();
    byId("problem").textContent = reply.problem || "";
    if (command.do === "click" && !reply.problem) {
      chooseTool("tap");
      byId("text").value = "";
    }
    commands += 1;
    if (!ended) await refresh();
  } catch {
    ended = true;
  }
  if (ended) byId("status").textContent = words.ended;
  else document.body.classList.remove("busy");
}

function controlButton(control) {
  const button = make("button", { className: control.role, disabled: !control.enabled }, control.words);
  button.onclick = () => {
    const tool = document.querySelector("#tools :checked").value;
    send({ do: "click", tool, text: byId("text").value, words: control.words, box: control.box });
  };
  return button;
}

function showControls(controls) {
  const { naturalWidth: width, naturalHeight: height } = byId("shot");
  const area = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]);
  const placed = width ? controls.map((control) => ({ ...control, width, height })) : [];
  fill("boxes", placed, (control) => {
    const [left, top, right, bottom] = control.box;
    const button = Object.assign(controlButton(control), { tabIndex: -1 });
    Object.assign(button.style, {
      left: `${(100 * left) / width}%`,
      top: `${(100 * top) / height}%`,
      width: `${(100 * (right - left)) / width}%`,
      height: `${(100 * (bottom - top)) / height}%`,
      zIndex: controls.filter((other) => area(other) > area(control)).length,
    });
    return button;
  });
  fill("controls", controls, (control, index) => {
    const light = (on) => () => byId("boxes").children[index]?.classList.toggle("lit", on);
    return Object.assign(controlButton(control), { onmouseenter: light(true), onmouseleave: light(false) });
  });
}

function show(state) {
  byId("status").textContent = state.busy ?? state.trouble;
  if ("busy" in state) return;
  showControls(state.controls);
  for (const list of ["download", "generate"]) fill(list, state[list], (line) => make("li", {}, line));
  fill("tiers", state.tiers, (tier) => make("button", { onclick: () => send({ do: "drop", words: tier }) }, tier));
  const { counts } = state;
  byId("counts").textContent = counts.length > 20 ? `${counts[0]}–${counts.at(-1)}` : counts.join(", ");
  byId("tiers").parentElement.hidden = !state.tiers.length;
  byId("counts").parentElement.hidden = !counts.length;
  byId("installed").hidden = !state.was_installed;
  byId("second").classList.toggle("later", !state.has_model);
  document.querySelector("[data-do=ready]").hidden = state.has_model;
  for (const input of document.querySelectorAll("#tools input")) {
    input.parentElement.classList.toggle("marked", state.parts.includes(input.value));
  }
  byId("saved").hidden = !state.images;
  fill("images", [...Array(state.images).keys()], (n) => make("img", { src: `${n}.png?${commands}`, alt: "" }));
  fill("notes", state.notes, (note) => make("p", {}, note));
}

async function refresh() {
  const before = commands;
  const state = await (await fetch("state")).json();
  if (before === commands && !ended) show(state);
}

async function followScreen() {
  while (!ended) {
    const next = make("img", { src: `screen.png?${Date.now()}`, id: "shot", alt: "" });
    await next.decode().then(() => byId("shot").replaceWith(next), () => {});
    await pause(2 * POLL_MS);
  }
}

async function start() {
  words = await (await fetch("words")).json();
  document.documentElement.lang = words.language;
  for (const element of document.querySelectorAll("[data-word], [data-do]")) {
    element.textContent = words[element.dataset.word ?? element.dataset.do];
    if (element.dataset.do) element.onclick = () => send({ do: element.dataset.do });
  }
  for (const value of TOOLS) {
    const input = make("input", { type: "radio", name: "tool", value, onchange: () => chooseTool(value) });
    byId("tools").append(make("label", {}, input, words[value]));
  }
  byId("text").placeholder = byId("text").ariaLabel = words.text_help;
  chooseTool("tap");
  followScreen();
  while (!ended) {
    await refresh().catch(() => (ended = true));
    await pause(POLL_MS);
  }
  byId("status").textContent = words.ended;
}

start();
