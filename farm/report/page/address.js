// The address holds the filters, the gallery's request and the open dialog, so that a link to any
// view can be sent, and Back and reload keep it.
const FILTERS = ["search", "state", "chip", "tier", "cause", "fault"];
const DIALOGS = ["cell", "picture"];
const dialog = byId("detail");

const view = () => new URLSearchParams(location.hash.slice(1).replace(/^cell-(\d+)$/, "cell=$1"));
const without = (names) => Object.fromEntries(names.map((name) => [name, ""]));

function addressWith(changes) {
  const next = view();
  for (const [name, value] of Object.entries(changes)) value === "" ? next.delete(name) : next.set(name, value);
  return `#${next}`;
}

function go(changes, { replace = false, state = history.state } = {}) {
  const address = addressWith(changes);
  if (address === (location.hash || "#")) return;
  history[replace ? "replaceState" : "pushState"](state, "", address);
  draw();
}

// One history entry stands for the dialog, however many cells it shows in turn.
function openDialog(name, number) {
  const changes = { ...without(DIALOGS), [name]: number };
  go(changes, dialog.open ? { replace: true } : { state: { openedHere: true } });
}

let closing = false;
function closeDialog() {
  if (closing || !DIALOGS.some((name) => view().has(name))) return;
  closing = Boolean(history.state?.openedHere);
  closing ? history.back() : go(without(DIALOGS), { replace: true });
}

const opener = (name, number, attributes, ...children) =>
  el("a", { ...attributes, href: `#${name}=${number}`, "data-open": name }, children);

function showDialog(name, number, title, about, body, neighbours) {
  const at = neighbours.indexOf(number);
  const step = (by, label, text) => {
    const button = el("button", { "aria-label": label, "data-step": by }, text);
    button.disabled = at < 0 || !known(neighbours[at + by]);
    button.onclick = () => openDialog(name, neighbours[at + by]);
    return button;
  };
  const close = el("button", { id: "close" }, _("Close")), pressed = document.activeElement?.dataset.step;
  close.onclick = closeDialog;
  put("detail",
    el("div", { class: "heading" }, el("div", {}, el("h3", { id: "detail-title" }, title), el("p", { class: "tally" }, about)),
      el("div", { class: "pager" }, step(-1, _("Previous"), "‹"), step(1, _("Next"), "›"), close)),
    el("div", { class: "body", tabindex: -1 }, body));
  if (!dialog.open) dialog.showModal();
  (dialog.querySelector(`[data-step="${pressed}"]:enabled`) ?? dialog.querySelector(".body")).focus();
}

// The second click of a double click would land on whatever the first one opened or uncovered.
let openAtFirstClick = false;
function ignoreSecondClick(event) {
  if (event.type === "mousedown" && event.detail <= 1) openAtFirstClick = dialog.open;
  if (event.detail > 1 && (openAtFirstClick !== dialog.open || closing)) {
    event.preventDefault();
    event.stopPropagation();
  }
}
for (const type of ["mousedown", "click"]) addEventListener(type, ignoreSecondClick, true);

// A selection that is dragged out of the dialog also ends in a click on the backdrop.
let onBackdrop = false;
dialog.onpointerdown = (event) => { onBackdrop = event.target === dialog; };
dialog.onpointerup = (event) => { onBackdrop &&= event.target === dialog; };
dialog.onclick = (event) => { if (onBackdrop && event.target === dialog) closeDialog(); };
dialog.onclose = () => { if (!dialog.open) closeDialog(); };
dialog.onkeydown = (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && !event.altKey && !event.metaKey && !event.target.matches("pre, video, [role=slider]")) {
    dialog.querySelector(`[data-step="${by}"]`).click();
  }
};

addEventListener("click", (event) => {
  const link = event.target.closest("[data-open], [data-filter]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const wanted = Object.fromEntries(new URLSearchParams(link.getAttribute("href").slice(1)));
  if (link.dataset.open) return openDialog(link.dataset.open, Number(wanted[link.dataset.open]));
  go({ ...without(FILTERS), ...wanted }, { state: null });
  byId("cells").scrollIntoView();
});

// For a link from outside: the part of the page that the address is about.
function scrollToTarget() {
  const parts = { cells: FILTERS, gallery: ["request"], trends: ["trend"] };
  const id = Object.keys(parts).find((part) => parts[part].some((name) => view().has(name)));
  byId(id ?? location.hash.slice(1))?.scrollIntoView();
}
