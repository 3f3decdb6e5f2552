// For each request, every chip's picture beside the golden. A chip's equal pictures count once.
const shots = run.cells.filter((cell) => cell.chip).flatMap((cell) => cell.images.map((image) => ({ cell, image })));
const requests = [...grouped(shots, ({ image }) => requestOf(image))].map(([name, own]) => {
  own.sort((a, b) => run.chips.indexOf(a.cell.chip) - run.chips.indexOf(b.cell.chip) ||
    a.image.passed - b.image.passed || !a.image.golden - !b.image.golden);
  const tiles = [...grouped(own, ({ cell, image }) => `${cell.chip} ${image.pixels || image.sha256}`).values()].map((same) => ({
    ...same[0], causes: distinct(same.filter(({ cell }) => cell.state === "failed").map(({ cell }) => cell.causes[0])),
  }));
  return { name, tiles, failed: tiles.filter(({ image }) => !image.passed).length };
}).sort((a, b) => (b.failed > 0) - (a.failed > 0));
const tiles = requests.flatMap((request) => request.tiles);
tiles.forEach((tile, number) => { tile.number = number; });

const stateOf = ({ cell, image }) => (image.passed ? "passed" : cell.state === "excused" ? "excused" : "failed");

function tileView(tile, golden, several) {
  const { cell, image } = tile, state = stateOf(tile);
  const notes = [
    verdictOf(image), { exact: "exact check", loose: "loose check", alone: "no golden" }[image.strength],
    image.golden && run.places[image.golden] !== golden && "against its own golden",
    image.changed_since && `pixels changed since build ${image.changed_since}`, several && cell.row.replace(/^test_/, ""),
  ];
  return opener("picture", tile.number, { class: `tile ${state}` }, figure(
    picture(image.actual, `the picture of ${cell.chip}`) ?? el("div", { class: "absent" }, "This file cannot be shown."),
    [el("b", { class: `pill ${state}` }, `${run.symbols[state]} ${cell.chip}`), " ", notes.filter(Boolean).join(" · "),
      image.passed && tile.causes.map((cause) => [" ", pill("failed", `its cell failed: ${cause}`)])]));
}

function drawGallery(wanted) {
  const number = requests[wanted] ? Number(wanted) : 0, request = requests[number];
  if (!request) return;
  const goldens = grouped(request.tiles.filter(({ image }) => image.golden), ({ image }) => run.places[image.golden]);
  const [golden, users] = [...goldens].sort((a, b) => b[1].length - a[1].length)[0] ?? [];
  const counts = grouped(request.tiles, ({ cell }) => cell.chip);
  const absent = (chip) => el("div", { class: "tile skipped" }, figure(el("div", { class: "absent" }, "No picture"), el("b", {}, chip)));
  byId("request").value = number;
  byId("previous").disabled = number === 0;
  byId("next").disabled = number === requests.length - 1;
  put("asked", request.name);
  put("tiles",
    users && el("div", { class: "tile golden" }, figure(picture(users[0].image.golden, "golden"),
      [el("b", {}, "Golden"), goldens.size > 1 && ` of ${distinct(users.map(({ cell }) => cell.chip)).join(", ")}`])),
    run.chips.map((chip) => counts.get(chip)?.map((tile) => tileView(tile, golden, counts.get(chip).length > 1)) ?? absent(chip)));
}

function showPicture(tile) {
  const about = [el("span", { class: "quiet" }, `${tile.number + 1} of ${tiles.length}`), opener("cell", tile.cell.number, {}, "Open its cell")];
  showDialog("picture", tile.number, `${tile.cell.chip} against the golden`, about,
    el("div", { class: "large" }, comparison(tile.image)), tiles.map((each) => each.number));
}

function startGallery() {
  const select = byId("request"), turn = (number) => go({ request: number }, { replace: true });
  byId("gallery").hidden = !requests.length;
  put("request", requests.map(({ name, failed }, number) =>
    el("option", { value: number }, `${number + 1} of ${requests.length}${failed ? `, ${failed} failed` : ""}: ${name}`)));
  select.onchange = () => turn(select.value);
  byId("previous").onclick = () => turn(Number(select.value) - 1);
  byId("next").onclick = () => turn(Number(select.value) + 1);
}
