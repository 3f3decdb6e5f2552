// The scripts of this folder are joined into one.
const flaky = new Set(run.flaky);
run.cells.forEach((cell, number) => {
  cell.number = number;
  cell.flags = [cell.attempts.length > 0 && "retried", flaky.has(cell.test) && "flaky"].filter(Boolean);
});
// Whether this run's evidence is beside the page: null until the marker loads or fails to.
let hasFolder = null;

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const fileAddress = (path) => `./${path.split("/").map(encodeURIComponent).join("/")}`;
const fileLink = (path) => hasFolder
  ? el("a", { href: fileAddress(path) }, path.split("/").pop())
  : el("span", { class: "quiet" }, _("{path} (in the results folder)", { path }));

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
const quiet = (...parts) => parts.some(Boolean) && el("p", { class: "quiet" }, parts);
const pill = (state, words) => el("span", { class: `pill ${state}` }, words);

const WORDS = { ...run.states, retried: _("retried"), flaky: _("flaky"), preflight: _("preflight") };
const word = (name) => (Object.hasOwn(WORDS, name) ? WORDS[name] : name);
const counted = (count, state) => _("{count} {state}", { count, state: word(state) });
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
