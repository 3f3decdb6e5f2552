const PAGE_CELLS = 600;
const SYMBOLS = { passed: "✓", failed: "✕", "not-tested": "!", excused: "~", skipped: "–" };
let pages = 1;

function mark(cell) {
  const words = cell.outcome === "failed" && !cell.excused ? cell.causes[0] ?? "failed" : stateName(cell);
  const flags = [cell.attempts.length > 0 && "retried", flaky.has(cell.test) && "flaky"].filter(Boolean);
  return el("a", { class: `mark ${cell.state}`, href: cell.href, title: cell.message.slice(0, 300) },
    cell.images.length > 0 && picture(cell.images[0].actual, "", [run.small]),
    `${SYMBOLS[cell.state]}\u00a0${[words, ...flags].join(", ")}`);
}

function matchingRows(columns) {
  const state = byId("state").value, words = byId("search").value.toLowerCase().split(/\s+/);
  const matches = (cell) => {
    cell.words ??= [cell.test, cell.row, cell.phone, ...cell.causes, cell.message].join(" ").toLowerCase();
    return (!state || cell.state === state) && words.every((word) => cell.words.includes(word));
  };
  return run.rows
    .map(([name, numbers]) => [name, columns.map((column) => run.cells[numbers[column]])])
    .filter(([, cells]) => cells.some((cell) => cell && matches(cell)));
}

function drawGrid() {
  const chip = byId("chip").value;
  const columns = [...run.chips.keys()].filter((column) => !chip || run.chips[column] === chip);
  const rows = matchingRows(columns), most = pages * Math.ceil(PAGE_CELLS / columns.length);
  // Trouble comes first, so that it is never on a later page.
  const troubled = ([, cells]) => cells.some((cell) => ["failed", "not-tested"].includes(cell?.outcome));
  const shown = rows.sort((a, b) => troubled(b) - troubled(a)).slice(0, most);
  byId("grid").replaceChildren(
    el("tr", {}, el("th", {}, "Test"), columns.map((column) => el("th", { scope: "col" }, run.chips[column]))),
    ...shown.map(([name, cells]) =>
      el("tr", {}, el("th", { scope: "row" }, name.replace(/^test_/, "")), cells.map((cell) => el("td", {}, cell && mark(cell))))));
  byId("shown").textContent = shown.length < run.rows.length ? `${shown.length} of ${run.rows.length} rows.` : "";
  byId("more").hidden = shown.length === rows.length;
}

function refilter() {
  pages = 1;
  drawGrid();
}

function drawTop() {
  for (const link of document.querySelectorAll("[data-pair]")) {
    const image = run.cells[link.dataset.pair].images.find((image) => !image.passed);
    if (image) fill(link, {}, ["golden", "actual"].map((name) => figure(picture(image[name], name), name)));
  }
  for (const button of document.querySelectorAll("[data-cause]")) {
    button.onclick = () => {
      byId("search").value = button.dataset.cause;
      byId("state").value = byId("chip").value = "";
      refilter();
      byId("search").scrollIntoView();
    };
  }
  const checks = run.cells.filter((cell) => !cell.chip);
  fill(byId("preflight"), {}, [checks.length > 0 && el("b", {}, "Preflight"), checks.map((cell) =>
    el("a", { class: `pill ${cell.state}`, href: cell.href }, `${SYMBOLS[cell.state]} ${cell.row}`))]);
}

fill(byId("chip"), {}, run.chips.map((chip) => el("option", {}, chip)));
for (const id of ["search", "state", "chip"]) byId(id).oninput = refilter;
byId("more").onclick = () => { pages += 1; drawGrid(); };
drawTop();
drawGrid();
drawPhones();
openDetail();
