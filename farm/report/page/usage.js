// Where the time went, peak memory, and both over builds.
function drawSpent() {
  const total = (entry) => sum(Object.values(entry.seconds)), longest = highest(run.usage.map(total)) || 1;
  const names = run.activities.filter((name) => run.usage.some((entry) => entry.seconds[name]));
  const toneOf = (name) => (name === "other" ? "skipped" : tone(run.activities.indexOf(name)));
  const memory = ({ peak_pss_mb: pss, peak_dma_mb: dma, lowest_free_mb: free }) => [
    known(pss) ? el("div", {}, el("b", {}, `${pss} MB`), " app peak (PSS)", known(dma) && ` + ${dma} MB DMA`) : el("div", { class: "quiet" }, "App peak not measured"),
    known(free) && el("div", { class: "quiet small" }, `Free memory fell to ${free} MB`),
  ];
  put("activities", legend(names, (index) => toneOf(names[index])));
  put("spent", run.usage.map((entry) => el("div", { class: "spent" },
    el("div", {}, el("b", {}, entry.chip), el("div", { class: "quiet small" }, duration(total(entry)))),
    el("div", {}, el("div", { class: "stack" }, Object.entries(entry.seconds).map(([name, seconds]) =>
      styled(el("span", { class: toneOf(name), title: name }), "width", `${(100 * seconds) / longest}%`))),
    el("div", { class: "quiet small" }, Object.entries(entry.seconds).map(([name, seconds]) => `${name} ${duration(seconds)}`).join(" · "))),
    el("div", {}, memory(entry)))));
}

const trends = grouped(run.series, (series) => series.tier);

function drawTrends(wanted) {
  const tier = trends.has(wanted) ? wanted : [...trends.keys()][0], own = trends.get(tier) ?? [];
  const points = own.flatMap((series) => series.points).sort((a, b) => a.build.version_code - b.build.version_code || a.started - b.started);
  const key = ({ build }) => `${build.version_code} (${build.sha256.slice(0, 8)})`, builds = distinct(points.map(key));
  const drawn = (title, unit, field) => {
    const lines = own.map((series) => ({
      name: series.chip, tone: tone(run.chips.indexOf(series.chip) + 8),
      points: series.points.filter((point) => known(point[field]))
        .map((point) => [builds.indexOf(key(point)), point[field], `${series.chip}, build ${key(point)}: ${rounded(point[field])} ${unit}`]),
    })).filter((line) => line.points.length);
    const ticks = fewTicks(builds.map((build, index) => [index, build.split(" ")[0]]));
    return lines.some((line) => line.points.length > 1) && chart(`${title}, ${unit}`, lines, ticks, { fromZero: true, dots: true });
  };
  const steps = distinct(own.map((series) => series.steps).filter(known)).join(" or ");
  const charts = [
    drawn(steps ? `One image of ${steps} steps` : "One image", "s", "seconds"), drawn("The app's peak memory (PSS)", "MB", "peak_pss_mb"),
    drawn("Peak DMA buffers", "MB", "peak_dma_mb"), drawn("The first image", "s", "first_seconds"), drawn("A cold compile", "s", "cold_seconds"),
  ];
  byId("trend").value = tier;
  put("trend-charts", charts.some(Boolean) ? charts : quiet("A trend needs two builds, and the history has only this one."));
}

function drawPhones() {
  const spans = run.cells.flatMap((cell) => [
    ...cell.attempts.map((attempt) => ({ ...attempt, cell, state: "not-tested", install_seconds: 0 })),
    { ...cell, cell },
  ]).filter((span) => span.phone && span.start);
  const start = lowest(spans.map((span) => span.start));
  const length = Math.max(highest(spans.map((span) => span.start + span.seconds)) - start, 0.1);
  const box = (span, seconds, kind) => svg("rect", {
    class: kind, height: "100%", x: `${(100 * (span.start - start)) / length}%`, width: `${Math.max(0.2, (100 * seconds) / length)}%`,
  });
  const lane = (phone) => svg("svg", { class: "lane" }, spans.filter((span) => span.phone === phone.id).map((span) =>
    svg("a", { href: `#cell=${span.cell.number}`, "data-open": "cell", tabindex: -1 },
      svg("title", {}, `${span.cell.row}: ${span.cause ?? spaced(span.state)}, ${duration(span.seconds)}`),
      box(span, span.seconds, span.state), span.install_seconds > 0 && box(span, span.install_seconds, "install"))));
  put("phones", quiet(`The whole width is ${duration(length)}. The pale part of a cell is its install and download.`),
    run.phones.sort((a, b) => run.chips.indexOf(a.chip) - run.chips.indexOf(b.chip)).map((phone) => el("div", { class: "phone" },
      el("div", {}, el("b", {}, phone.chip), el("div", { class: "quiet small" }, [phone.id, phone.model, phone.virtual && "virtual"].filter(Boolean).join(" · "))),
      lane(phone))));
}

function startUsage() {
  byId("usage").hidden = !run.usage.length;
  byId("trends").hidden = !trends.size;
  put("trend", [...trends.keys()].map((tier) => el("option", {}, tier)));
  byId("trend").onchange = () => go({ trend: byId("trend").value }, { replace: true });
  drawSpent();
  drawPhones();
}
