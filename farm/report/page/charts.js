// A sample is [time, free MB, skin °C, NPU °C].
function plot(points, kind, caption) {
  if (!points.length) return null;
  const xs = points.map((point) => point[0]), ys = points.map((point) => point[1]);
  const left = lowest(xs), width = highest(xs) - left || 1, low = lowest(ys), high = highest(ys);
  // A floor under the range keeps a trivial wobble from looking like a cliff.
  const range = Math.max(high - low, high / 10) || 1, middle = (low + high) / 2;
  const line = points.map(([x, y]) => `${(100 * (x - left)) / width},${50 - (90 * (y - middle)) / range}`);
  const path = svg("path", { d: `M${line[0]}L${line.join("L")}` });
  return el("figure", { class: `plot ${kind}` },
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, path),
    el("figcaption", {}, caption(low, high)));
}

function healthPlots(samples) {
  const series = (column) => samples.filter((s) => s[column] !== null).map((s) => [s[0], s[column]]);
  const heat = (name) => (low, high) => `${name} ${low.toFixed(1)} to ${high.toFixed(1)} °C`;
  return [
    plot(series(1), "memory", (low, high) => `free ${low} to ${high} MB`),
    plot(series(2), "heat", heat("skin")),
    plot(series(3), "heat", heat("NPU")),
  ];
}

function spans() {
  return run.cells.flatMap((cell) => [
    ...cell.attempts.map((attempt) => ({ ...attempt, cell, state: "not-tested", install_seconds: 0 })),
    { ...cell, cell },
  ]).filter((span) => span.phone && span.start);
}

function lane(own, start, length) {
  const box = (span, seconds, kind) => svg("rect", {
    class: kind, height: "100%",
    x: `${(100 * (span.start - start)) / length}%`, width: `${Math.max(0.2, (100 * seconds) / length)}%`,
  });
  return svg("svg", { class: "lane" }, own.map((span) => svg("a", { href: span.cell.href, tabindex: -1 },
    svg("title", {}, `${span.cell.row}: ${span.cause ?? stateName(span)}, ${duration(span.seconds)}`),
    box(span, span.seconds, span.state),
    span.install_seconds > 0 && box(span, span.install_seconds, "install"))));
}

function drawPhones() {
  const all = spans();
  const start = lowest(all.map((span) => span.start));
  const length = Math.max(highest(all.map((span) => span.start + span.seconds)) - start, 0.1);
  const heading = el("tr", {}, el("th", {}, "Phone"),
    el("th", {}, "Timeline ", el("span", { class: "quiet" }, `${duration(length)}; pale is install and download`)),
    el("th", {}, "Memory"), el("th", {}, "Heat"));
  const column = (phone) => run.chips.indexOf(phone.chip);
  const rows = run.phones.sort((a, b) => column(a) - column(b)).map((phone) => {
    const own = all.filter((span) => span.phone === phone.id);
    const samples = own.flatMap((span) => span.samples ?? []).sort((a, b) => a[0] - b[0]);
    const [memory, skin, npu] = healthPlots(samples);
    const about = [phone.chip, phone.model, phone.virtual && "virtual"].filter(Boolean).join(" · ");
    return el("tr", {}, el("th", {}, phone.id, el("div", { class: "quiet" }, about)),
      el("td", {}, lane(own, start, length)),
      [memory, skin ?? npu].map((chart) => el("td", { class: chart ? "" : "quiet" }, chart ?? "no samples")));
  });
  byId("phones").append(...(rows.length ? [heading, ...rows] : [el("tr", {}, el("td", {}, "No phone took part."))]));
}
