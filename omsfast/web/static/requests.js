// Ask the server for galleries. It makes the cards and escapes their text.
// Every failure is thrown as a sentence that says what to do.

import { withDefaults } from "./options.js";

const UNREACHABLE = "The server does not answer. Start omsfast serve again, and then try once more.";
const OTHER_FILE = "Choose another file or region.";

const uploads = new Map();

/** Keeps a file for as long as the page is loaded, and its name for longer. Returns its key. */
export function keep(file) {
  const key = String(Date.now());
  uploads.set(key, file);
  sessionStorage.setItem(`name ${key}`, file.name);
  return key;
}

export const isForgotten = (view) => view.kind === "image" && !uploads.has(view.key);
export const uploadName = (view) => sessionStorage.getItem(`name ${view.key}`);

export function fetchGallery(view, signal) {
  const { options } = withDefaults(view.gallery);
  if (view.kind === "image") {
    options.set("name", uploadName(view));
    return ask(`gallery/image?${options}`, signal, uploads.get(view.key));
  }
  const path = view.kind === "item" && options.has("box") ? `region/${view.key}` : view.path;
  return ask(`gallery/${path}?${options}`, signal);
}

/** The large view of the item that is `open`, beside the query if there is one. */
export function fetchCloseup(view, signal) {
  const ofQuery = [...view.options].filter(([name]) => ["box", "page", "mirror"].includes(name));
  const options = new URLSearchParams(ofQuery);
  if (view.kind === "item") options.set("of", view.key);
  const upload = view.kind === "image" ? uploads.get(view.key) : undefined;
  return ask(`gallery/closeup/${Number(view.options.get("open"))}?${options}`, signal, upload);
}

export const fetchJson = async (url) => JSON.parse(await ask(url));

/** Why a thumbnail did not come. */
export async function missingPicture(url) {
  const response = await fetch(url).catch(() => null);
  if (response?.status !== 404) return "No picture: the server did not send it.";
  return "No picture: the file has been moved, deleted or changed.";
}

async function ask(url, signal, upload) {
  const request = upload ? { method: "POST", body: await bytesOf(upload) } : {};
  const response = await fetch(url, { ...request, signal }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (response.ok) return response.text();
  const isJson = response.headers.get("Content-Type") === "application/json";
  const cause = isJson ? (await response.json()).detail : await response.text();
  throw new Error(explained(cause, response.status, upload));
}

/** Bytes have no type, so the server takes them as an image whatever the file is called. */
async function bytesOf(file) {
  if (file.size === 0) throw new Error(`${file.name} is empty. Choose another file.`);
  const limit = (await fetchJson("gallery/limits")).max_upload_bytes;
  if (file.size > limit) {
    throw new Error(
      `${file.name} has ${megabytes(file.size)}, and the limit is ${megabytes(limit)}. ` +
        "Shrink or crop it, or serve with a higher --max-upload.",
    );
  }
  return file.arrayBuffer().catch(() => {
    throw new Error(`${file.name} cannot be read, or has changed. Choose it again.`);
  });
}

function megabytes(bytes) {
  return `${Math.ceil(bytes / 1e5) / 10} MB`;
}

function explained(cause, status, upload) {
  const [, subject, fault] = cause.match(/^(the upload|body|query\.\w+|path\.\w+)[^:]*: (.*)/s) ?? [];
  if (subject === "the upload") return `${upload.name}: ${fault}. ${OTHER_FILE}`;
  if (subject === "body") return `${upload.name} is not an image. Choose another file.`;
  if (subject) return `The option ${subject.split(".")[1]} cannot be used. ${fault}.`;
  const advice = status === 503 ? " Try again in a while." : "";
  return `${cause[0].toUpperCase()}${cause.slice(1)}.${advice}`;
}
