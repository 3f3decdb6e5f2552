// The dialog of one cell: the proof first, then the rest of its evidence.
function logView(text, deciding) {
  const marks = deciding.map((line) => line.trim()).filter(Boolean);
  return el("pre", { tabindex: 0, class: "log" }, text.split("\n").map((line) =>
    (marks.some((mark) => line.includes(mark)) ? el("mark", {}, line) : `${line}\n`)));
}

function proof(cell) {
  const roots = run.faults.filter((fault) => fault.cells.includes(cell.number) && !cell.causes.includes(fault.cause));
  const fix = (text) => text && [
    el("p", { class: "message fix" }, el("b", {}, "Fix: "), prose(text)), command(/`(farm golden approve [^`]+)`/.exec(text)?.[1]),
  ];
  if (!cell.findings.length) return cell.message && el("p", { class: "message said" }, cell.message);
  return [
    cell.findings.map((finding, index) => [
      el("p", { class: "message said" }, el("b", {}, `${finding.cause}: `), prose(finding.message)),
      finding.lines.length > 0 && el("pre", { class: "wrap" }, finding.lines.map((line) => el("mark", {}, line))),
      (index > 0 || !roots.length) && fix(finding.fix || (index === 0 && cell.fix)),
    ]),
    roots.map((root) => [
      el("p", { class: "message said" }, el("b", {}, "Its root is ", opener("cell", root.cells[0], {}, root.cause), ": "), root.proof),
      fix(root.fix),
    ]),
  ];
}

function traceView(trace) {
  const plot = traceChart(trace), against = trace.reference && `Compared with ${trace.reference}. `;
  const none = trace.reference ? "No tensor differs by more than rounding." : "There was no reference to compare it with.";
  return section(`Tensors: ${trace.tier}, ${trace.steps} steps`,
    trace.first && el("p", { class: "message said" }, prose(trace.first.message)),
    plot && el("div", { class: "charts one" }, plot),
    quiet(against, trace.first && trace.reference ? plot?.querySelector(".marked") && "The ring marks the first wrong tensor. " : none,
      trace.points.some((point) => !known(point.error)) && "NaN, and tensors that cannot be compared, are drawn at the top."));
}

function timingView({ tier, steps, kind, host, app, phases, skin_c }) {
  const rows = [["Host's clock", host, "s"], ["App's own figure", app, "s"],
    ...Object.entries(phases).map(([name, values]) => [name, values, "s"]), ["Skin temperature", skin_c, "°C"]];
  const line = { tone: tone(0), points: host.map((seconds, index) => [index, seconds, duration(seconds)]) };
  return section(`Timing: ${kind}, ${tier}, ${steps} steps`,
    host.length > 2 && el("div", { class: "charts" }, chart("Each image on the host's clock, s", [line],
      fewTicks(host.map((_, index) => [index, `run ${index + 1}`])), { fromZero: true, dots: true })),
    pairs(rows.filter(([, values]) => values.some(known))
      .map(([name, values, unit]) => [name, `${values.map((value) => value?.toFixed(2) ?? "?").join(" · ")} ${unit}`])));
}

const stepList = (steps) => steps.length > 0 && el("ul", {}, steps.map((step) => el("li", {},
  step.name, el("span", { class: "quiet" }, ` ${duration(step.seconds)} `), !step.ok && pill("failed", "failed"), stepList(step.steps))));

function screenView({ files: { screenshot, video } }) {
  const still = screenshot && !run.blank.includes(screenshot) && figure(picture(screenshot, "screenshot"), "The screen at the end");
  const film = video && hasFolder && figure(el("video", { src: fileAddress(video), controls: "", preload: "metadata" }), ["Recording: ", fileLink(video)]);
  return section("Screen", (still || film) && el("div", { class: "pictures screens" }, film, still),
    video && !film && quiet("The recording: ", fileLink(video)));
}

// The log and a traceback are open. Other files wait behind a click, and empty ones are left out.
function fileViews(cell) {
  const deciding = cell.findings.flatMap((finding) => finding.lines);
  return Object.entries(cell.files).filter(([name]) => !["screenshot", "video"].includes(name)).map(([name, path]) => {
    const text = Object.hasOwn(run.logs, path) ? run.logs[path] : null, image = picture(path, name);
    if (text?.trim() === "") return null;
    const shown = text ? logView(text, deciding) : image && el("div", { class: "pictures" }, image);
    const open = image || shown?.querySelector("mark") || /^(logcat|traceback)/.test(name);
    return el("details", open ? { open: "" } : {}, el("summary", {}, name), shown, quiet("The whole file: ", fileLink(path)));
  });
}

function showCell(cell) {
  const { adapter, version, devices } = cell.runtime ?? {}, megabytes = (value) => known(value) && `${value} MB`;
  const facts = { adapter, "runtime version": version, devices: devices && (devices.join(", ") || "none"), ...cell.facts };
  const peaks = { "Peak memory of the app (PSS)": megabytes(cell.peak_pss_mb), "Peak DMA buffers": megabytes(cell.peak_dma_mb) };
  const given = (values) => pairs(Object.entries(values).filter(([, value]) => value));
  const remarks = [
    cell.excused && `Excused: ${cell.excused}`, cell.since,
    cell.flags.includes("flaky") && "Flaky: it has both passed and failed with one build and model.",
    cell.reused && "The download was reused.", ...cell.notes,
  ];
  const about = [
    el("b", {}, cell.chip ?? "preflight"), pill(cell.state, `${run.symbols[cell.state]} ${spaced(cell.state)}`),
    cell.flags.map((flag) => pill("not-tested", flag)),
    el("span", { class: "quiet" }, [cell.phone, duration(cell.seconds)].filter(Boolean).join(" · ")),
  ];
  const images = [...cell.images].sort((a, b) => a.passed - b.passed);
  showDialog("cell", cell.number, cell.row.replace(/^test_/, ""), about, [
    proof(cell),
    remarks.map((remark) => remark && quiet(prose(remark))),
    images.map((image) => section("Image", comparison(image))),
    cell.traces.map(traceView),
    section("Log and files", fileViews(cell)),
    screenView(cell),
    section("Rerun", cell.rerun && [command(cell.rerun), quiet(run.rerun_note)]),
    section("Earlier attempts", pairs(cell.attempts.map((a) => [`${a.cause} on ${a.phone ?? "no phone"}`, a.message]))),
    cell.timing && timingView(cell.timing),
    section("Memory and heat", given(peaks), sampleCharts(cell.samples)),
    section("Steps", stepList(cell.steps)),
    section("The phone", given(facts)),
  ], listed.map((each) => each.number));
  for (const log of dialog.querySelectorAll(".log")) {
    const mark = log.querySelector("mark");
    if (mark) log.scrollTop = mark.offsetTop - log.clientHeight / 3;
  }
}
