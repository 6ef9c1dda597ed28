// The address's fragment says what to show, so links and the back button work.
// The server makes the cards and escapes their text.

const main = document.querySelector("main");
const problem = document.querySelector("#problem");
const chooser = document.querySelector("#file");
const uploads = new Map();
let pending = new AbortController();

function currentView() {
  const [kind, key] = location.hash.slice(1).split("/");
  const { search, clusters } = document.forms;
  if (kind === "item") return { path: `item/${Number(key)}`, form: search };
  if (kind === "image" && uploads.has(key)) {
    return { path: "image", form: search, upload: uploads.get(key) };
  }
  return kind === "clusters" ? { path: "clusters", form: clusters } : { path: "sample" };
}

async function fetchGallery({ path, form, upload }, signal) {
  const query = new URLSearchParams(new FormData(form));
  // A slice has no type, so the server takes it as bytes whatever the file is called.
  const request = upload ? { method: "POST", body: upload.slice() } : {};
  const response = await fetch(`gallery/${path}?${query}`, { ...request, signal });
  if (response.ok) return response.text();
  const isJson = response.headers.get("Content-Type") === "application/json";
  throw new Error(isJson ? (await response.json()).detail : await response.text());
}

async function show() {
  pending.abort();
  pending = new AbortController();
  const { signal } = pending;
  const view = currentView();
  for (const form of document.forms) form.hidden = form !== view.form;
  main.ariaBusy = true;
  try {
    main.innerHTML = await fetchGallery(view, signal);
    problem.textContent = "";
  } catch (error) {
    if (signal.aborted) return;
    main.replaceChildren();
    problem.textContent = error.message;
  }
  main.ariaBusy = false;
  scrollTo(0, 0);
}

function searchWith(file) {
  if (!file) return;
  const key = String(Date.now());
  uploads.set(key, file);
  location.hash = `image/${key}`;
}

function onDrag(event) {
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop") searchWith(event.dataTransfer.files[0]);
}

for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, onDrag);
addEventListener("paste", (event) => searchWith(event.clipboardData.files[0]));
addEventListener("hashchange", show);
addEventListener("submit", (event) => event.preventDefault());
for (const input of document.querySelectorAll("form [name]")) input.addEventListener("change", show);
document.querySelector("#choose").addEventListener("click", () => chooser.click());
chooser.addEventListener("change", () => {
  searchWith(chooser.files[0]);
  chooser.value = "";
});
show();
