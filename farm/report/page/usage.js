// Where the time went, peak memory, and both over builds.
function drawSpent() {
  const total = (entry) => sum(Object.values(entry.seconds)), longest = highest(run.usage.map(total)) || 1;
  const names = Object.keys(run.activities).filter((name) => run.usage.some((entry) => entry.seconds[name]));
  const toneOf = (name) => (name === "other" ? "skipped" : tone(Object.keys(run.activities).indexOf(name)));
  const memory = ({ peak_pss_mb: pss, peak_dma_mb: dma, lowest_free_mb: free }) => [
    known(pss) ? el("div", {}, el("b", {}, `${pss} MB`), " ", _("app peak (PSS)"), known(dma) && ` + ${dma} MB DMA`) : el("div", { class: "quiet" }, _("App peak not measured")),
    known(free) && el("div", { class: "quiet small" }, _("Free memory fell to {free} MB", { free })),
  ];
  put("activities", legend(names.map((name) => run.activities[name]), (index) => toneOf(names[index])));
  put("spent", run.usage.map((entry) => el("div", { class: "spent" },
    el("div", {}, el("b", {}, entry.chip), el("div", { class: "quiet small" }, duration(total(entry)))),
    el("div", {}, el("div", { class: "stack" }, Object.entries(entry.seconds).map(([name, seconds]) =>
      styled(el("span", { class: toneOf(name), title: run.activities[name] }), "width", `${(100 * seconds) / longest}%`))),
    el("div", { class: "quiet small" }, Object.entries(entry.seconds).map(([name, seconds]) => `${run.activities[name]} ${duration(seconds)}`).join(" · ")),
    entry.slowest && el("div", { class: "small" }, _("Slowest step: {name}, {time}", { name: entry.slowest[1], time: duration(entry.slowest[0]) }))),
    el("div", {}, memory(entry)))));
}

const trends = grouped(run.series, (series) => series.tier);

function drawTrends(wanted) {
  const tier = trends.has(wanted) ? wanted : [...trends.keys()][0], own = trends.get(tier) ?? [];
  const points = own.flatMap((series) => series.points).sort((a, b) => a.build.version_code - b.build.version_code || a.started - b.started);
  const key = ({ build }) => `${build.version_code} (${build.sha256.slice(0, 8)})`, builds = distinct(points.map(key));
  // A point with no figure is a build that made no image on that chip.
  const toneOf = (series) => tone(run.chips.indexOf(series.chip) + 8), FIELDS = ["seconds", "first_seconds", "cold_seconds", "peak_pss_mb", "peak_dma_mb"];
  const failed = own.flatMap((series) => series.points.filter((point) => !FIELDS.some((field) => known(point[field]))).map((point) => ({ series, point })));
  const crosses = failed.map(({ series, point }) => [builds.indexOf(key(point)), toneOf(series), _("{chip} made no image in build {build}", { chip: series.chip, build: key(point) })]);
  const drawn = (title, unit, field) => {
    const lines = own.map((series) => ({
      name: series.chip, tone: toneOf(series),
      points: series.points.filter((point) => known(point[field]))
        .map((point) => [builds.indexOf(key(point)), point[field], `${series.chip}, ${key(point)}: ${rounded(point[field])} ${unit}`]),
    })).filter((line) => line.points.length);
    const ticks = fewTicks(builds.map((build, index) => [index, build.split(" ")[0]]));
    return lines.some((line) => line.points.length + crosses.length > 1) && chart(`${title}, ${unit}`, lines, ticks, { fromZero: true, dots: true, crosses });
  };
  const steps = distinct(own.map((series) => series.steps).filter(known)).join(" / ");
  const charts = [
    drawn(steps ? _("One image of {steps} steps", { steps }) : _("One image"), "s", "seconds"), drawn(_("The app's peak memory (PSS)"), "MB", "peak_pss_mb"),
    drawn(_("Peak DMA buffers"), "MB", "peak_dma_mb"), drawn(_("The first image"), "s", "first_seconds"), drawn(_("A cold compile"), "s", "cold_seconds"),
  ];
  byId("trend").value = tier;
  put("trend-charts", charts.some(Boolean) ? charts : quiet(_("A trend needs two builds, and the history has only this one.")));
  put("no-image", crosses.length > 0 && `✕ ${crosses.slice(-8).map(([, , hint]) => hint).join(" · ")}`);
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
      svg("title", {}, `${span.cell.row}: ${span.cause ?? word(span.state)}, ${duration(span.seconds)}`),
      box(span, span.seconds, span.state), span.install_seconds > 0 && box(span, span.install_seconds, "install"))));
  put("phones", quiet(_("The whole width is {time}. The pale part of a cell is its install and download.", { time: duration(length) })),
    run.phones.sort((a, b) => run.chips.indexOf(a.chip) - run.chips.indexOf(b.chip)).map((phone) => el("div", { class: "phone" },
      el("div", {}, el("b", {}, phone.chip), el("div", { class: "quiet small" }, [phone.id, phone.model, phone.virtual && _("virtual")].filter(Boolean).join(" · "))),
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
