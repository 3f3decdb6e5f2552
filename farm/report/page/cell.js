// The dialog of one cell: the proof first, then the rest of its evidence.
function logView(text, deciding) {
  const marks = deciding.map((line) => line.trim()).filter(Boolean);
  return el("pre", { tabindex: 0, class: "log" }, text.split("\n").map((line) =>
    (marks.some((mark) => line.includes(mark)) ? el("mark", {}, line) : `${line}\n`)));
}

function proof(cell) {
  const roots = run.faults.filter((fault) => fault.cells.includes(cell.number) && !cell.causes.includes(fault.cause));
  const fix = (text) => text && el("p", { class: "message fix" }, el("b", {}, _("Fix"), ": "), prose(text));
  if (!cell.findings.length) return cell.message && el("p", { class: "message said" }, prose(cell.message));
  return [
    cell.findings.map((finding, index) => [
      el("p", { class: "message said" }, el("b", {}, `${finding.cause}: `), prose(finding.message)),
      quiet(prose(finding.meaning)),
      finding.lines.length > 0 && el("pre", { class: "wrap" }, finding.lines.map((line) => (cell.marks.includes(line) ? el("mark", {}, line) : `${line}\n`))),
      (index > 0 || !roots.length) && fix(finding.fix),
    ]),
    roots.map((root) => [
      el("p", { class: "message said" }, el("b", {}, _("Its root is"), " ", opener("cell", root.cells[0], {}, root.cause), ": "), prose(root.proof)),
      fix(root.fix),
    ]),
  ];
}

function traceView(trace) {
  const plot = traceChart(trace), none = trace.reference ? _("No tensor differs by more than rounding.") : _("There was no reference to compare it with.");
  const said = [
    trace.reference && _("Compared with {reference}.", trace), trace.first && trace.reference ? whyWrong(trace) : none,
    trace.points.some((point) => !known(point.error)) && _("NaN, and tensors that cannot be compared, are drawn at the top."),
  ];
  return section(_("Tensors: {tier}, {steps} steps", trace),
    trace.first && el("p", { class: "message said" }, prose(trace.first.message)),
    plot && el("div", { class: "charts one" }, plot), quiet(said.filter(Boolean).join(" ")));
}

function timingView({ tier, steps, kind, host, app, phases, skin_c }) {
  const rows = [[_("Host's clock"), host, "s"], [_("App's own figure"), app, "s"],
    ...Object.entries(phases).map(([name, values]) => [name, values, "s"]), [_("Skin temperature"), skin_c, "°C"]];
  const line = { tone: tone(0), points: host.map((seconds, index) => [index, seconds, duration(seconds)]) };
  return section(_("Timing: {kind}, {tier}, {steps} steps", { kind, tier, steps }),
    host.length > 2 && el("div", { class: "charts" }, chart(_("Each image on the host's clock, s"), [line],
      fewTicks(line.points.map(([index]) => [index, index + 1])), { fromZero: true, dots: true })),
    pairs(rows.filter(([, values]) => values.some(known))
      .map(([name, values, unit]) => [name, `${values.map((value) => value?.toFixed(2) ?? "?").join(" · ")} ${unit}`])));
}

const stepList = (steps) => steps.length > 0 && el("ul", {}, steps.map((step) => el("li", {},
  step.name, el("span", { class: "quiet" }, ` ${duration(step.seconds)} `), !step.ok && pill("failed", word("failed")), stepList(step.steps))));

function screenView({ files: { screenshot, video } }) {
  const still = screenshot && !run.blank.includes(screenshot) && figure(picture(screenshot, "screenshot"), _("The screen at the end"));
  const film = video && hasFolder && figure(el("video", { src: fileAddress(video), controls: "", preload: "metadata" }), [_("The recording:"), " ", fileLink(video)]);
  return section(_("Screen"), (still || film) && el("div", { class: "pictures screens" }, film, still),
    video && !film && quiet(_("The recording:"), " ", fileLink(video)));
}

// The log and a traceback are open. Other files wait behind a click, and empty ones are left out.
function fileViews(cell) {
  return Object.entries(cell.files).filter(([name]) => !["screenshot", "video"].includes(name)).map(([name, path]) => {
    const text = Object.hasOwn(run.logs, path) ? run.logs[path] : null, image = picture(path, name);
    if (text?.trim() === "") return null;
    const shown = text ? logView(text, cell.marks) : image && el("div", { class: "pictures" }, image);
    const open = image || shown?.querySelector("mark") || /^(logcat|traceback)/.test(name);
    return el("details", open ? { open: "" } : {}, el("summary", {}, name), shown, quiet(_("The whole file:"), " ", fileLink(path)));
  });
}

function showCell(cell) {
  const { adapter, version, devices } = cell.runtime ?? {}, megabytes = (value) => known(value) && `${value} MB`;
  const facts = { [_("adapter")]: adapter, [_("runtime version")]: version, [_("devices")]: devices && (devices.join(", ") || _("none")), ...cell.facts };
  const peaks = { [_("The app's peak memory (PSS)")]: megabytes(cell.peak_pss_mb), [_("Peak DMA buffers")]: megabytes(cell.peak_dma_mb) };
  const given = (values) => pairs(Object.entries(values).filter(([, value]) => value));
  const remarks = [
    cell.excused && `${_("Excused")}: ${cell.excused}`, cell.since,
    cell.flags.includes("flaky") && _("Flaky: it has both passed and failed with one build and model."),
    cell.reused && _("The download was reused."), ...cell.notes,
  ];
  const about = [
    el("b", {}, cell.chip ?? word("preflight")), pill(cell.state, `${run.symbols[cell.state]} ${word(cell.state)}`),
    cell.flags.map((flag) => pill("not-tested", word(flag))),
    el("span", { class: "quiet" }, [cell.phone, duration(cell.seconds)].filter(Boolean).join(" · ")),
  ];
  const images = [...cell.images].sort((a, b) => a.passed - b.passed);
  showDialog("cell", cell.number, cell.row.replace(/^test_/, ""), about, [
    proof(cell),
    remarks.map((remark) => remark && quiet(prose(remark))),
    images.map((image) => section(_("Image"), comparison(image))),
    cell.traces.map(traceView),
    section(_("Log and files"), fileViews(cell)),
    screenView(cell),
    section(_("Rerun"), cell.rerun && [command(cell.rerun), quiet(run.rerun_note)]),
    section(_("Earlier attempts"), pairs(cell.attempts.map((a) => [[a.cause, a.phone].filter(Boolean).join(" · "), a.message]))),
    cell.timing && timingView(cell.timing),
    section(_("Memory and heat"), given(peaks), sampleCharts(cell.samples)),
    section(_("Steps"), stepList(cell.steps)),
    section(_("The phone"), given(facts)),
  ], listed.map((each) => each.number));
  for (const log of dialog.querySelectorAll(".log")) {
    const mark = log.querySelector("mark");
    if (mark) log.scrollTop = mark.offsetTop - log.clientHeight / 3;
  }
}
