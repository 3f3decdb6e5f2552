// One image against its golden.
function requestOf(image) {
  const options = Object.entries(image.options).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  const inputs = Object.entries(image.inputs).map(([name, hash]) => `${name}: ${hash.slice(0, 8)}`);
  return [`“${image.prompt}”`, image.tier, _("{steps} steps", image), _("seed {seed}", image), ...options, ...inputs].join(" · ");
}

function overlay(image) {
  const under = picture(image.actual, "this image"), over = picture(image.golden, "golden");
  return under && over && figure(slider(under, over), _("Drag: the golden is on the left"));
}

function heatMap(image) {
  const ramp = styled(el("span", { class: "ramp" }), "background", `linear-gradient(to right, ${run.heat.colours})`);
  return figure(picture(image.heatmap, "heat map"),
    [el("span", { class: "scale" }, "0", ramp, `${run.heat.full}+`), _("Difference from the golden, in levels of 255")]);
}

const bound = (higher, limit) => (higher ? _("at least {limit}", { limit }) : _("at most {limit}", { limit }));

function figures(image) {
  const order = Object.keys(run.figures), limits = image.limits ?? {};
  const names = distinct([...order, ...Object.keys(image.metrics)]).filter((name) => Object.hasOwn(image.metrics, name));
  if (!names.length || image.metrics.rounding === 0) return null;
  return el("table", { class: "figures" },
    el("tr", {}, [_("Figure"), _("Value"), _("Limit"), _("Meaning")].map((name) => el("th", {}, name))),
    names.map((name) => {
      const [label, unit, higher, meaning] = order.includes(name) ? run.figures[name] : [name, "", true, ""];
      const value = image.metrics[name], limit = limits[name], said = (number) => `${rounded(number)} ${unit}`.trim();
      const past = known(limit) && (higher ? value < limit : value > limit);
      return el("tr", { class: past ? "past failed" : "" }, el("th", {}, label), el("td", {}, said(value), past && " ✕"),
        el("td", {}, known(limit) ? bound(higher, said(limit)) : image.strength ? _("none") : _("not recorded")),
        el("td", { class: "quiet" }, meaning));
    }));
}

const cannotBeShown = () => el("div", { class: "absent" }, _("This file cannot be shown."));

function comparison(image) {
  const actual = picture(image.actual, "this image") ?? cannotBeShown(), how = run.strengths[image.strength];
  const views = [overlay(image), heatMap(image), figure(picture(image.golden, "golden"), _("Golden")), figure(actual, _("This image"))];
  return [
    el("p", {}, pill(image.passed ? "passed" : "failed", image.said), " ", requestOf(image)),
    el("div", { class: "pictures" }, views),
    quiet(how && [_("It was {how}.", { how }), " "], image.metrics.rounding === 0 && _("Every pixel is the same."),
      !image.golden && ["match", "drift"].includes(image.verdict) && [" ", _("This run did not save the golden.")]),
    image.changed_since && el("p", { class: "notice" }, _("Pixels changed since build {changed_since}.", image)),
    image.why_loose && quiet(prose(image.why_loose)),
    image.id && [quiet(_("If it is right, this accepts it, and no other picture:")), command(approveCommand(run.approve, [image.id]))],
    figures(image),
    quiet(_("The app's own file:"), " ", fileLink(image.actual)),
  ];
}
