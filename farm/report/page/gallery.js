// For each request, every chip's picture beside the golden. A chip's equal pictures count once.
const shots = run.cells.filter((cell) => cell.chip).flatMap((cell) => cell.images.map((image) => ({ cell, image })));
const requests = [...grouped(shots, ({ image }) => requestOf(image))].map(([name, own]) => {
  own.sort((a, b) => run.chips.indexOf(a.cell.chip) - run.chips.indexOf(b.cell.chip) ||
    a.image.passed - b.image.passed || !a.image.golden - !b.image.golden);
  const tiles = [...grouped(own, ({ cell, image }) => `${cell.chip} ${image.pixels || image.sha256}`).values()].map((same) => ({
    ...same[0], causes: distinct(same.filter(({ cell }) => cell.state === "failed").map(({ cell }) => cell.causes[0])),
  }));
  const open = tiles.some(({ image }) => image.id || !image.passed), judged = tiles.some(({ image }) => image.golden);
  return { name, tiles, rank: open ? 0 : judged ? 1 : 2, failed: tiles.filter(({ image }) => !image.passed).length };
}).sort((a, b) => a.rank - b.rank);
const tiles = requests.flatMap((request) => request.tiles);
tiles.forEach((tile, number) => { tile.number = number; });

const stateOf = ({ cell, image }) => (image.passed ? "passed" : cell.state === "excused" ? "excused" : "failed");

function tileView(tile, golden, several) {
  const { cell, image } = tile, state = stateOf(tile);
  const notes = [
    image.said, { exact: _("exact check"), loose: _("loose check"), alone: _("no golden") }[image.strength],
    image.golden && run.places[image.golden] !== golden && _("against its own golden"), image.new_tensors && _("its tensors changed"),
    image.changed_since && _("pixels changed since build {changed_since}", image), several && cell.row.replace(/^test_/, ""),
  ];
  return el("div", {}, opener("picture", tile.number, { class: `tile ${state}` }, figure(picture(image.actual, cell.chip) ?? cannotBeShown(),
    [el("b", { class: `pill ${state}` }, `${run.symbols[state]} ${cell.chip}`), " ", notes.filter(Boolean).join(" · "),
      image.passed && tile.causes.map((cause) => [" ", pill("failed", _("its cell failed: {cause}", { cause }))])])), image.id && tick(image.id));
}

// The pictures that the reader has ticked, in every request.
const ticked = new Set(), tickable = distinct(tiles.map(({ image }) => image.id).filter(Boolean));

function tick(id) {
  const box = el("input", { type: "checkbox", value: id });
  box.checked = ticked.has(id);
  box.onchange = () => { box.checked ? ticked.add(id) : ticked.delete(id); drawTicked(); };
  return el("label", { class: "tick" }, box, _("This picture is right"));
}

function drawTicked() {
  const all = el("button", { id: "tick-all" }, ticked.size === tickable.length ? _("Untick all") : _("Tick all {count}", { count: tickable.length }));
  all.onclick = () => {
    ticked.size === tickable.length ? ticked.clear() : tickable.forEach((id) => ticked.add(id));
    for (const box of document.querySelectorAll(".tick input")) box.checked = ticked.has(box.value);
    drawTicked();
    byId("tick-all").focus();
  };
  const counts = { count: ticked.size, total: tickable.length };
  byId("ticked").hidden = !tickable.length;
  put("ticked", el("div", { class: "bar" }, el("h3", { "aria-live": "polite" }, ticked.size
    ? _("This command accepts {count} of {total} pictures, and no others.", counts) : _("Tick the pictures that are right, to get the command that accepts them.")), all),
  ticked.size > 0 && command(approveCommand(run.approve, tickable.filter((id) => ticked.has(id)))));
}

function drawGallery(wanted) {
  const number = requests[wanted] ? Number(wanted) : 0, request = requests[number];
  if (!request) return;
  const goldens = grouped(request.tiles.filter(({ image }) => image.golden), ({ image }) => run.places[image.golden]);
  const [golden, users] = [...goldens].sort((a, b) => b[1].length - a[1].length)[0] ?? [];
  const counts = grouped(request.tiles, ({ cell }) => cell.chip);
  const absent = (chip) => el("div", { class: "tile skipped" }, figure(el("div", { class: "absent" }, _("No picture")), el("b", {}, chip)));
  byId("request").value = number;
  byId("previous").disabled = number === 0;
  byId("next").disabled = number === requests.length - 1;
  put("asked", request.name);
  put("tiles",
    users && el("div", { class: "tile golden" }, figure(picture(users[0].image.golden, "golden"),
      [el("b", {}, _("Golden")), goldens.size > 1 && ` (${distinct(users.map(({ cell }) => cell.chip)).join(", ")})`])),
    run.chips.map((chip) => counts.get(chip)?.map((tile) => tileView(tile, golden, counts.get(chip).length > 1)) ?? absent(chip)));
}

function showPicture(tile) {
  const about = [el("span", { class: "quiet" }, `${tile.number + 1} / ${tiles.length}`), opener("cell", tile.cell.number, {}, _("Open its cell"))];
  showDialog("picture", tile.number, _("{chip} against the golden", tile.cell), about,
    el("div", { class: "large" }, comparison(tile.image)), tiles.map((each) => each.number));
}

function startGallery() {
  const select = byId("request"), turn = (number) => go({ request: number }, { replace: true });
  byId("gallery").hidden = !requests.length;
  put("request", requests.map(({ name, failed }, number) =>
    el("option", { value: number }, `${number + 1} / ${requests.length}${failed ? `, ${counted(failed, "failed")}` : ""}: ${name}`)));
  drawTicked();
  select.onchange = () => turn(select.value);
  byId("previous").onclick = () => turn(Number(select.value) - 1);
  byId("next").onclick = () => turn(Number(select.value) + 1);
}
