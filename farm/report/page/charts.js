const CHART = { width: 360, height: 170, left: 52, right: 22, top: 10, bottom: 24 };
const tone = (index) => `tone${index % 8}`;
const legend = (names, toneOf = tone) => names.map((name, index) => el("span", { class: `key ${toneOf(index)}` }, name));

// Each line is { name, tone, points: [[x, y, hint]] }. `ticks` are the [x, label] of the x axis.
function chart(title, lines, ticks, { label = rounded, log = false, fromZero = false, dots = false, marked } = {}) {
  const points = lines.flatMap((line) => line.points);
  if (!points.length) return null;
  const scaled = log ? Math.log10 : (y) => y;
  const xs = [...points, ...ticks].map(([x]) => x), ys = [...points, marked].filter(Boolean).map(([, y]) => scaled(y));
  let low = fromZero ? 0 : lowest(ys), high = highest(ys);
  if (log) [low, high] = [Math.floor(low), Math.max(Math.ceil(high), Math.floor(low) + 1)];
  // A smallest range keeps a tiny change from looking large.
  else if (high - low < high / 10) [low, high] = [(low + high) / 2 - high / 20, (low + high) / 2 + high / 20];
  const { width, height, left, right, top, bottom } = CHART, first = lowest(xs), span = highest(xs) - first || 1;
  const px = (x) => (left + ((x - first) / span) * (width - left - right)).toFixed(1);
  const py = (y) => (height - bottom - ((y - low) / (high - low || 1)) * (height - top - bottom)).toFixed(1);
  const levels = distinct([low, log ? Math.round((low + high) / 2) : (low + high) / 2, high]);
  const dot = ([x, y, hint], attributes) => svg("circle", { cx: px(x), cy: py(scaled(y)), ...attributes }, hint && svg("title", {}, hint));
  return el("figure", { class: "chart" }, el("figcaption", {}, title),
    svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
      levels.map((y) => [svg("line", { x1: left, x2: width - right, y1: py(y), y2: py(y) }),
        svg("text", { x: left - 5, y: py(y), dy: 4, "text-anchor": "end" }, label(log ? 10 ** y : y))]),
      ticks.map(([x, text]) => svg("text", { x: px(x), y: height - 6, "text-anchor": "middle" }, String(text))),
      lines.map((line) => svg("g", { class: line.tone },
        svg("polyline", { points: line.points.map(([x, y]) => `${px(x)},${py(scaled(y))}`).join(" ") }),
        (dots || line.points.length === 1) && line.points.map((point) => dot(point, { r: 3 })))),
      marked && dot(marked, { r: 7, class: "marked" })),
    lines.length > 1 && el("p", { class: "legend" }, legend(lines.map((line) => line.name), (index) => lines[index].tone)));
}

// At most about six labels, and always the last.
const fewTicks = (ticks) => ticks.filter((_, index) => (ticks.length - 1 - index) % Math.ceil(ticks.length / 6) === 0);

// A sample is [time, free MB, skin °C, NPU °C, PSS MB, DMA MB]. What hardly moved gets no chart.
function sampleCharts(samples) {
  const start = samples[0]?.[0], length = samples.at(-1)?.[0] - start, still = [];
  const drawn = (title, unit, smallest, columns) => {
    const lines = Object.entries(columns).map(([name, column], index) => ({
      name, tone: tone(index), points: samples.filter((s) => known(s[column])).map((s) => [s[0] - start, s[column]]),
    })).filter((line) => line.points.length);
    const range = (line) => [lowest, highest].map((pick) => pick(line.points.map(([, y]) => y)));
    if (lines.some((line) => line.points.length > 4 && range(line)[1] - range(line)[0] >= smallest)) {
      const label = (y) => y.toFixed(unit === "MB" ? 0 : 1);
      return chart(`${lines.length > 1 ? title : lines[0].name}, ${unit}`, lines, [[0, "0 s"], [length, duration(length)]], { label });
    }
    still.push(...lines.map((line) => [line.name, `${distinct(range(line)).join(" to ")} ${unit}`]));
  };
  const charts = [
    drawn("The app's memory", "MB", 50, { "The app's memory (PSS)": 4, "DMA buffers": 5 }),
    drawn("", "MB", 50, { "Free memory": 1 }),
    drawn("Temperature", "°C", 1, { "Skin temperature": 2, "NPU temperature": 3 }),
  ];
  return [charts.some(Boolean) && el("div", { class: "charts" }, charts), pairs(still)];
}

// One line for each graph. Tensors before and after the steps stand at the two ends.
function traceChart(trace) {
  const FLOOR = 1e-5, steps = distinct(trace.points.map((point) => point.step).filter(known)).sort((a, b) => a - b);
  const firstInLoop = trace.points.findIndex((point) => known(point.step));
  const top = Math.max(1, highest(trace.points.map((point) => point.error ?? 0)));
  const placed = trace.points.map((point, index) => {
    const x = point.step ?? (firstInLoop < 0 ? index : index < firstInLoop ? steps[0] - 1 : steps.at(-1) + 1);
    const name = [point.graph, point.name].filter(Boolean).join(" ");
    const error = known(point.error) ? `error ${rounded(100 * point.error)}%` : "not a number, or not comparable";
    const limit = known(point.limit) ? `, limit ${rounded(100 * point.limit)}%` : "";
    return { ...point, line: name, at: [x, Math.max(point.error ?? top, FLOOR), `${name}: ${error}${limit}`] };
  });
  if (!trace.first && trace.points.every((point) => !point.error)) return null;
  const lines = [...grouped(placed, (point) => point.graph || "outside the graphs")].map(([name, points], index) => ({
    name, tone: tone(index),
    points: [...grouped(points, (point) => point.at[0]).values()].map((own) => own.reduce((a, b) => (b.at[1] > a.at[1] ? b : a)).at),
  }));
  const same = (point) => ["name", "step", "graph"].every((key) => (point[key] ?? "") === (trace.first[key] ?? ""));
  const wrong = trace.first && placed.find(same), xs = placed.map(({ at }) => at[0]);
  if (wrong?.limit > 0) {
    lines.push({ name: `limit of ${wrong.name}`, tone: "skipped limit", points: [lowest(xs), highest(xs)].map((x) => [x, wrong.limit]) });
  }
  const ends = steps.length ? [[steps[0] - 1, "start"], [steps.at(-1) + 1, "end"]].filter(([x]) => placed.some(({ at }) => at[0] === x)) : [];
  const ticks = fewTicks([...steps.map((step) => [step, step]), ...ends].sort((a, b) => a[0] - b[0]));
  return chart("Each graph's largest error by step (relative RMS)", lines, ticks,
    { log: true, dots: true, label: (y) => `${rounded(100 * y)}%`, marked: wrong?.at });
}
