// The table of cells, and its filters.
const PAGE_CELLS = 600;
let pages = 1;
// The cells that pass the filters, in the order shown. The dialog steps through them.
let listed = [];

function mark(cell) {
  const words = cell.state === "failed" ? cell.causes[0] ?? word("failed") : word(cell.state);
  const image = cell.images.find((each) => !each.passed) ?? cell.images[0], text = [words, ...cell.flags.map(word)].join(", ");
  return opener("cell", cell.number,
    { class: `mark ${cell.state}`, title: cell.message.slice(0, 300).replaceAll("`", ""), "aria-label": `${cell.chip}: ${text}` },
    image && thumbnail(image.actual, ""),
    el("span", {}, el("b", {}, run.symbols[cell.state], cell.flags.length > 0 && el("i", { class: "flag" }, "*")), el("span", { class: "words" }, ` ${text}`)));
}

// In a narrow column, `9400plus` breaks after its number.
const chipHeading = (chip) => el("th", { scope: "col" }, chip.split(/(?<=\d)(?=\D)/).map((part) => [part, el("wbr")]));

// A cause has the cells that its statements have, so the filter agrees with the cards.
const rootsOf = grouped(run.faults.flatMap(({ cause, cells }) => cells.map((number) => [number, cause])), ([number]) => number);
const causesOf = (cell) => {
  const roots = rootsOf.get(cell.number)?.map(([, cause]) => cause) ?? [];
  return [...roots, ...cell.causes.filter((cause) => !run.faults.some((fault) => fault.cause === cause))];
};

function searchedText(cell) {
  const phone = run.phones.find(({ id }) => id === cell.phone) ?? {}, states = [cell.state, ...cell.flags];
  return [cell.test, cell.row, cell.chip, cell.phone, phone.model, phone.platform, phone.soc_model, phone.firmware, cell.message,
    cell.tiers, cell.causes, causesOf(cell), states, states.map(word), cell.images.map(requestOf), cell.traces.map(({ prompt }) => prompt),
    cell.findings.map(({ meaning }) => meaning)].flat().join(" ").toLowerCase();
}

function matcher(wanted) {
  const words = (wanted.get("search") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const ofFault = new Set(run.faults[wanted.get("fault")]?.cells);
  const tests = {
    state: (cell, value) => cell.state === value || cell.flags.includes(value),
    chip: (cell, value) => (cell.chip ?? "preflight") === value,
    tier: (cell, value) => cell.tiers.includes(value),
    cause: (cell, value) => causesOf(cell).includes(value),
    fault: (cell) => ofFault.has(cell.number),
    search: (cell) => {
      cell.words ??= searchedText(cell);
      return words.every((word) => cell.words.includes(word));
    },
  };
  const active = FILTERS.filter((name) => wanted.get(name)).map((name) => [tests[name], wanted.get(name)]);
  return (cell) => Boolean(cell) && active.every(([test, value]) => test(cell, value));
}

function tally(cells) {
  const counts = grouped(cells, (cell) => cell.state);
  return Object.keys(run.symbols).filter((state) => counts.has(state)).map((state) => counted(counts.get(state).length, state)).join(", ");
}

function drawGrid(wanted) {
  const matches = matcher(wanted), chip = wanted.get("chip"), fault = run.faults[wanted.get("fault")];
  const columns = [...run.chips.keys()].filter((column) => !chip || run.chips[column] === chip);
  // Failures come first, so that they are never on a later page.
  const urgent = (cells) => cells.some((cell) => ["failed", "not-tested"].includes(cell?.outcome));
  const rows = run.rows
    .map(([name, numbers]) => [name, columns.map((column) => run.cells[numbers[column]]).map((cell) => (matches(cell) ? cell : null))])
    .filter(([, cells]) => cells.some(Boolean))
    .sort((a, b) => urgent(b[1]) - urgent(a[1]));
  const checks = run.cells.filter((cell) => !cell.chip && matches(cell));
  const shown = rows.slice(0, pages * Math.ceil(PAGE_CELLS / columns.length));
  listed = [...checks, ...rows.flatMap(([, cells]) => cells.filter(Boolean))];
  put("grid",
    el("thead", {}, el("tr", {}, el("th", {}, _("Test")), columns.map((column) => chipHeading(run.chips[column])))),
    el("tbody", {}, shown.map(([name, cells]) =>
      el("tr", {}, el("th", { scope: "row" }, name.replace(/^test_/, "")), cells.map((cell) => el("td", {}, cell && mark(cell)))))));
  put("preflight", checks.length > 0 && el("b", {}, _("Preflight")), checks.map((cell) =>
    opener("cell", cell.number, { class: `pill ${cell.state}` }, `${run.symbols[cell.state]} ${cell.row.replace(/^test_preflight\[(.*)\]$/, "$1")}`)));
  const filtered = FILTERS.some((name) => wanted.get(name));
  const counts = { count: listed.length, total: run.cells.length };
  put("shown", filtered ? _("{count} of {total} cells", counts) : _("All {total} cells", counts), fault && ` (${fault.cause})`, listed.length > 0 && `: ${tally(listed)}`);
  styled(byId("grid-box"), "--chips", columns.length).classList.toggle("many", columns.length > 7);
  byId("grid-box").hidden = !rows.length;
  byId("clear").hidden = !filtered;
  byId("more").hidden = shown.length === rows.length;
  for (const name of FILTERS) if (byId(name)) byId(name).value = wanted.get(name) ?? "";
}

function startGrid() {
  const options = (id, order, valuesOf, label = (value) => value) => {
    const counts = grouped(run.cells.flatMap((cell) => distinct(valuesOf(cell))), (value) => value);
    const values = distinct([...order, ...counts.keys()]).filter((value) => counts.has(value));
    fill(byId(id), {}, values.map((value) => el("option", { value }, `${label(value)} (${counts.get(value).length})`)));
    byId(id).hidden = !values.length;
    byId(id).onchange = () => go({ [id]: byId(id).value }, { state: null });
  };
  options("state", Object.keys(run.symbols), (cell) => [cell.state, ...cell.flags], word);
  options("chip", run.chips, (cell) => [cell.chip ?? "preflight"], word);
  options("tier", [], (cell) => cell.tiers);
  options("cause", [], causesOf);
  // All the letters of one search share one history entry.
  byId("search").oninput = () => go({ search: byId("search").value }, { replace: Boolean(history.state?.typing), state: { typing: true } });
  byId("more").onclick = () => { pages += 1; drawGrid(view()); };
}
