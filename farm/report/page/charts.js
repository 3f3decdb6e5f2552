const CHART = { width: 360, height: 170, left: 52, right: 22, top: 10, bottom: 24 };
const tone = (index) => `tone${index % 8}`;
const legend = (names, toneOf = tone) => names.map((name, index) => el("span", { class: `key ${toneOf(index)}` }, name));

// Each line is { name, tone, points: [[x, y, hint]] }. `ticks` are the [x, label] of the x axis.
function chart(title, lines, ticks, { label = rounded, log = false, fromZero = false, dots = false, marked, crosses = [] } = {}) {
  const points = lines.flatMap((line) => line.points);
  if (!points.length) return null;
  const scaled = log ? Math.log10 : (y) => y;
  const xs = [...points, ...ticks, ...crosses].map(([x]) => x), ys = [...points, marked].filter(Boolean).map(([, y]) => scaled(y));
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
      crosses.map(([x, kind, hint]) => svg("text", { x: px(x), y: py(low), dy: 4, class: `cross ${kind}`, "text-anchor": "middle" }, "✕", svg("title", {}, hint))),
      marked && dot(marked, { r: 7, class: "marked" })),
    lines.length > 1 && el("p", { class: "legend" }, legend(lines.map((line) => line.name), (index) => lines[index].tone)));
}

// At most about six labels, and always the last.
const fewTicks = (ticks) => ticks.filter((tick, index) => (ticks.length - 1 - index) % Math.ceil(ticks.length / 6) === 0);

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
    still.push(...lines.map((line) => [line.name, `${distinct(range(line)).join(" – ")} ${unit}`]));
  };
  const charts = [
    drawn(_("The app's memory"), "MB", 50, { [_("The app's memory (PSS)")]: 4, [_("DMA buffers")]: 5 }),
    drawn("", "MB", 50, { [_("Free memory")]: 1 }),
    drawn(_("Temperature"), "°C", 1, { [_("Skin temperature")]: 2, [_("NPU temperature")]: 3 }),
  ];
  return [charts.some(Boolean) && el("div", { class: "charts" }, charts), pairs(still)];
}

const percent = (error) => `${rounded(100 * error)}%`;
const isTensor = (point, tensor, keys) => keys.every((key) => (point[key] ?? "") === (tensor[key] ?? ""));
const wrongPoint = (points, first) => first && points.find((point) => isTensor(point, first, ["name", "graph", "step"]));

function whyWrong({ points, first }) {
  const wrong = wrongPoint(points, first);
  if (!wrong) return "";
  if (!known(wrong.error)) return _("The ring marks the first wrong tensor: it is not a number, or cannot be compared.");
  return wrong.error > wrong.limit && known(wrong.limit)
    ? _("The ring marks the first wrong tensor: its error is {error}, and it was allowed {limit}.", { error: percent(wrong.error), limit: percent(wrong.limit) })
    : _("The ring marks the first wrong tensor. Its overall error is only {error}: it failed for the reason above.", { error: percent(wrong.error) });
}

// The wrong tensor at every step with its limit, or else each graph's worst tensor.
// Tensors before and after the steps stand at the two ends.
function traceChart(trace) {
  const FLOOR = 1e-5, steps = distinct(trace.points.map((point) => point.step).filter(known)).sort((a, b) => a - b);
  const firstInLoop = trace.points.findIndex((point) => known(point.step));
  const top = Math.max(1, highest(trace.points.map((point) => point.error ?? 0)));
  const placed = trace.points.map((point, index) => {
    const x = point.step ?? (firstInLoop < 0 ? index : index < firstInLoop ? steps[0] - 1 : steps.at(-1) + 1);
    const name = [point.graph, point.name].filter(Boolean).join(" ");
    const error = known(point.error) ? _("error {error}", { error: percent(point.error) }) : _("not a number, or not comparable");
    const limit = known(point.limit) ? `, ${_("limit {limit}", { limit: percent(point.limit) })}` : "";
    return { ...point, line: name, at: [x, Math.max(point.error ?? top, FLOOR), `${name}: ${error}${limit}`] };
  });
  if (!trace.first && trace.points.every((point) => !point.error)) return null;
  const worst = (points) => [...grouped(points, (point) => point.at[0]).values()].map((own) => own.reduce((a, b) => (b.at[1] > a.at[1] ? b : a)).at);
  const wrong = wrongPoint(placed, trace.first), own = wrong ? placed.filter((point) => isTensor(point, wrong, ["name", "graph"])) : [];
  const lines = wrong
    ? [{ name: _("the worst of the other tensors"), tone: "skipped", points: worst(placed.filter((point) => !own.includes(point))) },
      { name: _("limit of {name}", wrong), tone: "failed limit", points: own.filter((point) => point.limit > 0).map((point) => [point.at[0], point.limit]) },
      { name: wrong.line, tone: "failed", points: worst(own) }].filter((line) => line.points.length)
    : [...grouped(placed, (point) => point.graph || _("outside the graphs"))].map(([name, points], index) => ({ name, tone: tone(index), points: worst(points) }));
  // A tensor that is used once has one limit, and one point draws no line.
  const limit = lines.find((line) => line.tone.endsWith("limit")), xs = placed.map(({ at }) => at[0]);
  if (limit?.points.length === 1) limit.points = [lowest(xs), highest(xs)].map((x) => [x, limit.points[0][1]]);
  const ends = steps.length ? [[steps[0] - 1, _("start")], [steps.at(-1) + 1, _("end")]].filter(([x]) => placed.some(({ at }) => at[0] === x)) : [];
  const ticks = fewTicks([...steps.map((step) => [step, step]), ...ends].sort((a, b) => a[0] - b[0]));
  return chart(_("Each tensor's error by step (relative RMS)"), lines, ticks,
    { log: true, dots: true, label: percent, marked: wrong?.at });
}
