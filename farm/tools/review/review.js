// Choices stay in the page until they are saved, so each can be taken back.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const shotsIn = (root) => (root.matches?.(".shot") ? [root] : all(".shot", root)).filter((shot) => shot.dataset.id);
const accepted = () => [...new Set(all(".shot[data-said=yes]").map((shot) => shot.dataset.id))];

function say(root, answer) {
  for (const shot of shotsIn(root)) shot.dataset.said = answer;
  draw();
}

function draw() {
  for (const button of all("[data-say]")) {
    const shots = shotsIn(button.closest(".shot, .change"));
    button.setAttribute("aria-pressed", shots.every((shot) => shot.dataset.said === button.dataset.say));
  }
  const ids = accepted(), total = shotsIn(document).length;
  put("count", _("Accepted: {count} of {total}. The rest stay as they are.", { count: ids.length, total }));
  put("save", ids.length ? _("Save") : _("Finish"));
  if (run.command) put("command", ids.length > 0 && command(approveCommand(run.command, ids)));
}

async function save() {
  if (run.command || byId("save").disabled) return;
  byId("save").disabled = true;
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(accepted()) };
  const ending = await fetch("save", request).then((reply) => reply.json())
    .catch(() => ({ error: _("`farm review` has stopped. Start it again.") }));
  byId("problem").hidden = !ending.error;
  if (ending.error) {
    byId("save").disabled = false;
    return put("problem", prose(ending.error));
  }
  byId("bar").hidden = byId("advice").hidden = true;
  put("changes", el("section", { class: "card change passed", id: "ending", tabindex: -1 },
    el("div", { class: "top" }, el("h3", {}, ending.files.length ? _("Pictures accepted: {count}", { count: ending.accepted }) : _("Nothing was saved."))),
    ending.warnings.map((warning) => el("pre", { class: "wrap notice" }, warning)),
    ending.files.length > 0 && [el("p", {}, _("Commit these files:")), command(ending.command), el("pre", { class: "wrap" }, ending.files.join("\n"))],
    el("p", { class: "quiet" }, _("You can close this page."))));
  byId("ending").focus();
}

function enlarge(look) {
  const copies = () => all("img", look).map((image) => el("img", { src: image.src, alt: image.alt, draggable: false }));
  const [before, after] = copies(), close = el("button", {}, _("Close"));
  if (!before) return;
  close.onclick = () => byId("large").close();
  put("large", el("div", { class: "top" }, el("h3", { id: "large-title" }, look.dataset.chip), close),
    after ? el("figure", {}, slider(after, before), el("figcaption", {}, _("Drag: before is on the left"))) : el("figure", {}, before));
  byId("large").showModal();
  byId("large").querySelector(".slider")?.focus();
}

function move(by) {
  const changes = all(".change"), at = changes.indexOf(document.activeElement.closest(".change"));
  const next = changes[Math.min(changes.length - 1, Math.max(0, at + by))];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView();
}

addEventListener("click", (event) => {
  const button = event.target.closest("[data-say], .look");
  if (button?.dataset.say) say(button.closest(".shot, .change"), button.dataset.say);
  else if (button) enlarge(button);
  else if (event.target === byId("large")) byId("large").close();
});
addEventListener("keydown", (event) => {
  const here = document.activeElement.closest(".shot, .change");
  if (event.ctrlKey || event.metaKey || event.altKey || byId("large").open || byId("ending")) return;
  const keys = { j: () => move(1), k: () => move(-1), a: () => here && say(here, "yes"), r: () => here && say(here, "no"), s: save };
  keys[event.key.toLowerCase()]?.();
});
byId("save").onclick = save;
byId("all").onclick = () => all(".change:not([data-care]) .shot:not([data-said=no])").forEach((shot) => say(shot, "yes"));
for (const image of all("img[data-hash]")) {
  if (Object.hasOwn(run.pictures, image.dataset.hash)) image.src = run.pictures[image.dataset.hash];
  else image.replaceWith(el("span", { class: "absent" }, _("This file cannot be shown.")));
}
document.querySelector(".change")?.focus({ preventScroll: true });
draw();
