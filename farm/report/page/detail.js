const section = (title, ...parts) => parts.flat(Infinity).some(Boolean) && [el("h2", {}, title), parts];
const pairs = (entries) => entries.length > 0 &&
  el("dl", {}, entries.map(([name, value]) => [el("dt", {}, name), el("dd", {}, String(value))]));
const fileLink = (path) => el("a", { href: `./${path.split("/").map(encodeURIComponent).join("/")}` }, path.split("/").pop());

function command(text) {
  if (!text) return null;
  const line = el("pre", {}, text), copy = el("button", {}, "Copy");
  copy.onclick = async () => {
    getSelection().selectAllChildren(line);
    copy.textContent = await (navigator.clipboard?.writeText(text) ?? Promise.reject()).then(() => "Copied", () => "Selected");
  };
  return el("div", { class: "command" }, line, copy);
}

function slider(image) {
  const under = picture(image.actual, "actual"), over = picture(image.golden, "golden");
  if (!under || !over) return null;
  const range = el("input", { type: "range", value: 50, "aria-label": "Golden over actual" });
  range.oninput = () => { over.style.clipPath = `inset(0 ${100 - range.value}% 0 0)`; };
  range.oninput();
  return figure([el("div", { class: "slider" }, under, over), range], "golden | actual");
}

function comparison(image, approve) {
  const shown = [["golden", image.golden], ["actual", image.actual], ["heat map", image.heatmap]];
  const metrics = Object.entries(image.metrics).map(([name, value]) => `${name} ${+value.toPrecision(4)}`);
  return section(`Image: ${image.verdict}${image.cause ? ` (${image.cause})` : ""}`,
    el("p", {}, `“${image.prompt}”, seed ${image.seed}, ${image.tier}, ${image.steps} steps`),
    el("div", { class: "row pictures" }, shown.map(([name, path]) => figure(picture(path, name), name)), slider(image)),
    el("p", { class: "quiet" }, metrics.join(" · ")),
    el("p", { class: "quiet" }, "The page may hold reduced copies. The app's own bytes: ", fileLink(image.actual)),
    command(approve));
}

function timing({ tier, steps, kind, host, app, phases, skin_c }) {
  const series = [["host's clock, s", host], ["app's figure, s", app], ...Object.entries(phases), ["skin, °C", skin_c]];
  const figures = (values) => values.map((value) => value?.toFixed(2) ?? "?").join(" · ");
  return section(`Timing: ${kind}, ${tier}, ${steps} steps`,
    host.length > 1 && plot(host.map((seconds, index) => [index, seconds]), "time",
      (low, high) => `${host.length} runs, ${low.toFixed(2)} to ${high.toFixed(2)} s`),
    pairs(series.filter(([, values]) => values.length).map(([name, values]) => [name, figures(values)])));
}

const stepList = (steps) => steps.length > 0 && el("ul", {}, steps.map((step) => el("li", {},
  step.name, el("span", { class: "quiet" }, ` ${duration(step.seconds)} `),
  !step.ok && el("span", { class: "pill failed" }, "failed"), stepList(step.steps))));

function evidenceFile([name, path]) {
  return [
    el("p", {}, el("b", {}, `${name} `), fileLink(path)),
    Object.hasOwn(run.logs, path) && el("pre", { tabindex: 0 }, run.logs[path] || "(empty)"),
    picture(path, name) && el("div", { class: "row pictures" }, picture(path, name)),
  ];
}

function describe(cell) {
  const close = el("button", {}, "Close");
  close.onclick = () => byId("detail").close();
  const { adapter, version, devices } = cell.runtime ?? {};
  const facts = Object.entries({ adapter, "runtime version": version, devices: devices && (devices.join(", ") || "none"), ...cell.facts });
  const remarks = [
    cell.excused && `Excused: ${cell.excused}`, cell.since,
    flaky.has(cell.test) && "Flaky: it has both passed and failed with one build and model.",
    cell.reused && "The download was reused.", ...cell.notes,
  ];
  const plots = healthPlots(cell.samples);
  return el("div", {},
    el("div", { class: "bar" }, el("h3", {}, cell.row), close),
    el("p", { class: "tally" }, [stateName(cell), ...cell.causes].map((word) => el("span", { class: `pill ${cell.state}` }, word)),
      el("span", { class: "quiet" }, [cell.chip ?? "preflight", cell.phone, duration(cell.seconds)].filter(Boolean).join(" · "))),
    cell.message && el("p", { class: "message" }, cell.message),
    cell.fix && el("p", { class: "message" }, el("b", {}, "Fix: "), cell.fix),
    remarks.map((remark) => remark && el("p", { class: "quiet" }, remark)),
    cell.images.map((image, index) => comparison(image, cell.approve[index])),
    section("Rerun", command(cell.rerun)),
    section("Earlier attempts", pairs(cell.attempts.map((a) => [`${a.cause} on ${a.phone ?? "no phone"}`, a.message]))),
    cell.timing && timing(cell.timing),
    section("Memory and heat", plots.some(Boolean) && el("div", { class: "row" }, plots)),
    section("Steps", stepList(cell.steps)),
    section("Evidence", pairs(facts.filter(([, value]) => value)), Object.entries(cell.files).map(evidenceFile)));
}

// The open cell is in the address, so that a link to it can be sent.
function openDetail() {
  const dialog = byId("detail"), cell = run.cells[/^#cell-(\d+)$/.exec(location.hash)?.[1]];
  if (!cell) return dialog.close();
  dialog.replaceChildren(describe(cell));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}
addEventListener("hashchange", openDetail);
byId("detail").onclose = (event) => { if (!event.target.open) history.replaceState(null, "", "#run"); };
byId("detail").onclick = (event) => { if (event.target === event.currentTarget) event.target.close(); };
