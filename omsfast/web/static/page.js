// Move from view to view. The address changes only once a view has arrived, so whatever fails
// leaves the results and the history as they were.

import { optionOf, showOptions, suggest } from "./options.js";
import { watchDrags } from "./regions.js";
import * as server from "./requests.js";
import { View } from "./view.js";

const main = document.querySelector("main");
const closeup = document.querySelector("dialog");
const problem = document.querySelector("#problem");
const chooser = document.querySelector("#file");

let shown = null; // the view on the screen
let wanted = new View(location.hash); // the last one asked for, which further changes build on
let tried = null; // the address last asked for, even if it failed
let entry = null; // names the history's entry for `shown`, to find its scroll position by
let pending = new AbortController();
let released = Promise.resolve(); // settles once the pointer is up, and its click has been handled

/** Goes to a view. `arrived` says that the browser has already put it in the address. */
async function go(view, arrived = false) {
  pending.abort();
  pending = new AbortController();
  const { signal } = pending;
  wanted = view;
  tried = view.address;
  main.ariaBusy = true;
  try {
    const isNew = view.gallery.address !== shown?.gallery.address || view.address === shown.address;
    const gallery = isNew ? await galleryOf(view, signal) : null;
    const large = await closeupOf(view, arrived, signal);
    await released; // replacing a card under the pointer would lose its click
    if (signal.aborted) return;
    show(view, gallery, large, arrived);
  } catch (error) {
    if (signal.aborted) return;
    wanted = shown ?? view;
    if (!shown) showOptions(view);
    report(error);
  }
  main.ariaBusy = false;
}

async function galleryOf(view, signal) {
  if (!server.isForgotten(view)) return server.fetchGallery(view, signal);
  const request = document.querySelector("#forgotten").cloneNode(true);
  request.content.querySelector("b").textContent = server.uploadName(view) ?? "the file";
  return request.innerHTML;
}

async function closeupOf(view, arrived, signal) {
  if (!view.options.has("open") || server.isForgotten(view)) return null;
  const large = server.fetchCloseup(view, signal);
  // An address whose large view has gone still has a gallery to show.
  return arrived ? large.catch(() => null) : large;
}

function show(view, gallery, large, arrived) {
  rememberScroll();
  const isFirst = !shown;
  const isElsewhere = view.path !== shown?.path || start(view) !== start(shown);
  if (!arrived && view.address !== shown?.address) history.pushState(null, "", view.address);
  if (!history.state) history.replaceState(Math.random(), "");
  entry = history.state;
  shown = view;

  problem.hidePopover();
  if (!large) closeup.close();
  showOptions(view, arrived || isElsewhere ? null : document.activeElement);
  if (gallery) replaceGallery(gallery, isElsewhere && !isFirst);
  if (large) {
    closeup.lastElementChild.innerHTML = large;
    closeup.showModal();
  }
  // Links hold their whole address, so that they also work in a new tab.
  for (const link of document.querySelectorAll('a[href^="#item"]')) {
    link.hash = view.leadingTo(link.hash).address;
  }
  const heading = large ? closeup.querySelector("h2") : main.querySelector("h1");
  document.title = `${heading.textContent} - omsfast`;
  const remembered = arrived ? sessionStorage.getItem(`scroll ${entry}`) : null;
  if (remembered || isElsewhere) scrollTo(0, Number(remembered));
}

const start = (view) => view.options.get("start");

/** The focus stays on the same control where it can, and otherwise starts from the heading. */
function replaceGallery(html, isElsewhere) {
  const focused = document.activeElement;
  const hadFocus = main.contains(focused);
  main.innerHTML = html;
  const isSame = (control) =>
    control.name === focused.name && control.value === focused.value && control.href === focused.href;
  const controls = [...main.querySelectorAll("button, a[href]")];
  const successor = !isElsewhere && controls.findLast(isSame);
  if (hadFocus || isElsewhere) (successor || main.querySelector("h1")).focus({ preventScroll: true });
}

function rememberScroll() {
  if (entry) sessionStorage.setItem(`scroll ${entry}`, scrollY);
}

function report(error) {
  problem.hidePopover();
  // Only what lies in an open dialog can be read out or clicked.
  (closeup.open ? closeup : document.body).append(problem);
  problem.showPopover();
  problem.firstElementChild.textContent = error.message;
}

function searchWith(file) {
  if (!file) return;
  const address = `#image/${server.keep(file)}`;
  const isSameFile = server.isForgotten(wanted) && server.uploadName(wanted) === file.name;
  go(isSameFile ? new View(`${address}?${wanted.options}`) : wanted.leadingTo(address));
}

/** Leaving an input reports a change, even one that Enter has already applied. */
function applyOption(input, evenIfSame) {
  try {
    const view = wanted.with(optionOf(input));
    if (evenIfSame || view.address !== tried) go(view);
  } catch (error) {
    report(error);
  }
}

function press({ name, value, ariaPressed }) {
  go(ariaPressed ? wanted.voting(name, value) : wanted.with({ open: "", [name]: value }));
}

addEventListener("click", (event) => {
  const control = event.target.closest("a[href], button");
  if (!control || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (control.matches("a")) go(wanted.leadingTo(control.hash));
  else if (control.matches(".choose")) chooser.click();
  else if (problem.contains(control)) problem.hidePopover();
  else press(control);
});

addEventListener("change", ({ target }) => {
  if (target.form) applyOption(target, false);
  if (target !== chooser) return;
  searchWith(chooser.files[0]);
  chooser.value = "";
});

// Enter also tries again with a value that has not changed.
addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.form) return;
  event.preventDefault();
  applyOption(event.target, true);
});

addEventListener("pointerdown", () => {
  released = new Promise((resolve) => {
    for (const type of ["pointerup", "pointercancel", "contextmenu"]) {
      addEventListener(type, () => setTimeout(resolve), { once: true });
    }
  });
});

for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") searchWith(event.dataTransfer.files[0]);
  });
}
addEventListener("paste", (event) => searchWith(event.clipboardData.files[0]));

watchDrags(({ dataset }, box) => {
  go((dataset.item ? wanted.leadingTo(`#item/${dataset.item}`) : wanted).with({ box }));
});

closeup.addEventListener("cancel", () => go(wanted.with({ open: "" })));

// An image's errors do not bubble, so they are caught on their way down.
main.addEventListener(
  "error",
  async ({ target }) => {
    const sentence = document.createElement("span");
    sentence.className = "no-picture";
    target.parentElement?.replaceChildren(sentence);
    sentence.textContent = await server.missingPicture(target.src);
  },
  true,
);

history.scrollRestoration = "manual";
addEventListener("pagehide", rememberScroll);
addEventListener("popstate", () => go(new View(location.hash), true));
await go(wanted, true);
server.fetchJson("gallery/choices").then(suggest, () => {}); // the inputs work without them
