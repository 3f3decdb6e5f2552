// One image against its golden.
const VERDICTS = {
  match: "matches the golden", drift: "the same picture, with small differences", different: "another picture",
  broken: "damaged", "no-golden": "no known damage",
};
const verdictOf = (image) => `${VERDICTS[image.verdict] ?? image.verdict}${image.cause ? ` (${image.cause})` : ""}`;

function requestOf(image) {
  const options = Object.entries(image.options).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  const inputs = Object.entries(image.inputs).map(([name, hash]) => `${name}: file ${hash.slice(0, 8)}`);
  return [`“${image.prompt}”`, image.tier, `${image.steps} steps`, `seed ${image.seed}`, ...options, ...inputs].join(" · ");
}

function slider(image) {
  const under = picture(image.actual, "this image"), over = picture(image.golden, "golden");
  if (!under || !over) return null;
  const box = el("div", { class: "slider", role: "slider", tabindex: 0, "aria-label": "Golden over this image" }, under, over, el("span"));
  const move = (percent) => {
    const at = Math.round(Math.min(100, Math.max(0, percent)));
    styled(box, "--at", `${at}%`).setAttribute("aria-valuenow", at);
  };
  const follow = (event) => {
    const { left, width } = box.getBoundingClientRect();
    move((100 * (event.clientX - left)) / width);
  };
  box.onpointerdown = (event) => { box.setPointerCapture(event.pointerId); follow(event); };
  box.onpointermove = (event) => { if (box.hasPointerCapture(event.pointerId)) follow(event); };
  box.onkeydown = (event) => move(Number(box.getAttribute("aria-valuenow")) + ({ ArrowLeft: -5, ArrowRight: 5 }[event.key] ?? 0));
  move(50);
  return figure(box, "Drag: the golden is on the left");
}

function heatMap(image) {
  const ramp = styled(el("span", { class: "ramp" }), "background", `linear-gradient(to right, ${run.heat.colours})`);
  return figure(picture(image.heatmap, "heat map"),
    [el("span", { class: "scale" }, "0", ramp, `${run.heat.full}+`), "Difference from the golden, in levels of 255"]);
}

function figures(image) {
  const order = Object.keys(run.figures), limits = image.limits ?? {};
  const names = distinct([...order, ...Object.keys(image.metrics)]).filter((name) => Object.hasOwn(image.metrics, name));
  if (!names.length || image.metrics.rounding === 0) return null;
  return el("table", { class: "figures" },
    el("tr", {}, ["Figure", "Value", "Limit", "Meaning"].map((name) => el("th", {}, name))),
    names.map((name) => {
      const [label, unit, higher, meaning] = order.includes(name) ? run.figures[name] : [name, "", true, ""];
      const value = image.metrics[name], limit = limits[name], said = (number) => `${rounded(number)} ${unit}`.trim();
      const past = known(limit) && (higher ? value < limit : value > limit);
      return el("tr", { class: past ? "past failed" : "" }, el("th", {}, label), el("td", {}, said(value), past && " ✕"),
        el("td", {}, known(limit) ? `${higher ? "at least" : "at most"} ${said(limit)}` : image.strength ? "none" : "not recorded"),
        el("td", { class: "quiet" }, meaning));
    }));
}

function comparison(image) {
  const actual = picture(image.actual, "this image") ?? el("div", { class: "absent" }, "This file cannot be shown.");
  const views = [figure(picture(image.golden, "golden"), "Golden"), figure(actual, "This image"), heatMap(image), slider(image)];
  const strength = run.strengths[image.strength], same = image.metrics.rounding === 0 && "Every pixel is the same.";
  return [
    el("p", {}, pill(image.passed ? "passed" : "failed", verdictOf(image)), " ", requestOf(image)),
    el("div", { class: "pictures" }, views),
    quiet(strength && `It was ${strength}. `, same, !image.golden && ["match", "drift"].includes(image.verdict) && " This run did not save the golden."),
    image.changed_since && el("p", { class: "notice" }, `Pixels changed since build ${image.changed_since}.`),
    image.why_loose && quiet(prose(image.why_loose)), command(image.pin_command),
    figures(image),
    quiet("The app's own file: ", fileLink(image.actual)),
  ];
}
