// Draws what the address asks for. A part is drawn again only if its own part of the address changed.
const lastDrawn = new Map();
function whenChanged(part, values, drawPart) {
  const key = JSON.stringify(values);
  if (lastDrawn.get(part) !== key) drawPart();
  lastDrawn.set(part, key);
}

function draw() {
  const wanted = view(), item = (list, name) => /^\d+$/.test(wanted.get(name)) && list[wanted.get(name)];
  const cell = item(run.cells, "cell"), tile = item(tiles, "picture");
  closing = false;
  whenChanged("grid", FILTERS.map((name) => wanted.get(name)), () => { pages = 1; drawGrid(wanted); });
  whenChanged("gallery", [wanted.get("request"), hasFolder], () => drawGallery(item(requests, "request") ? wanted.get("request") : 0));
  whenChanged("trends", wanted.get("trend"), () => drawTrends(wanted.get("trend")));
  whenChanged("dialog", [cell?.number, tile?.number, hasFolder], () => (cell ? showCell(cell) : tile ? showPicture(tile) : dialog.close()));
}

function startFaults() {
  for (const card of document.querySelectorAll("[data-fault]")) {
    const cells = run.faults[card.dataset.fault].cells.map((number) => run.cells[number]);
    const shown = cells.find((cell) => cell.images.some((image) => !image.passed)), image = shown?.images.find((each) => !each.passed);
    card.querySelector("[data-evidence]").replaceWith(opener("cell", (shown ?? cells.find((cell) => cell.chip) ?? cells[0]).number, {}, _("Open the evidence")));
    if (image) {
      card.querySelector(".pair").append(opener("cell", shown.number, { tabindex: -1 },
        figure(thumbnail(image.golden, "golden"), _("Golden")), figure(thumbnail(image.actual, "this image"), shown.chip)));
    }
  }
  document.querySelectorAll("main .command").forEach(addCopyButton);
}

function lookForFolder() {
  const found = (yes) => () => {
    hasFolder = yes;
    byId("alone").hidden = yes;
    document.body.dataset.folder = yes;
    draw();
  };
  if (!run.marker) return run.cells.some((cell) => cell.images.length || Object.keys(cell.files).length) && found(false)();
  Object.assign(new Image(), { onload: found(true), onerror: found(false), src: fileAddress(run.marker) });
}

startFaults();
startGallery();
startGrid();
startUsage();
for (const button of document.querySelectorAll("[data-to]")) {
  button.hidden = byId(button.dataset.to).hidden;
  button.onclick = () => byId(button.dataset.to).scrollIntoView();
}
addEventListener("popstate", (event) => {
  const wasOpen = dialog.open;
  draw();
  // An address that was typed or pasted has no state. Back and Forward keep their own place.
  if (!wasOpen && event.state === null && location.hash) scrollToTarget();
});
draw();
// The pictures above the target take their room only once they have loaded.
if (performance.getEntriesByType("navigation")[0]?.type === "navigate") addEventListener("load", scrollToTarget);
lookForFolder();
