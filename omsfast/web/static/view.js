// A view is all that the page shows. It is written into the address, as in `#item/3?k=50&like=7`,
// so that links, reloads and the Back button work.

const KINDS = ["item", "image", "clusters", "cluster", "duplicates", "copies", "outliers"];
// A new query keeps these. The other options speak of one query alone.
const CARRIED = ["k", "turn", "mirror", "per_image", "labels", "under"];
// These change what is shown of a gallery, but not the gallery.
const LOCAL = ["turn", "open"];

export class View {
  constructor(address) {
    const [, path, query] = address.match(/^#?([^?]*)\??(.*)$/s);
    const [kind, key] = path.split("/");
    this.kind = KINDS.includes(kind) ? kind : "sample";
    this.key = /^\d+$/.test(key) ? key : ""; // an id, or the number of an upload or a group
    this.options = new URLSearchParams(query);
  }

  get path() {
    return this.key ? `${this.kind}/${this.key}` : this.kind;
  }

  get address() {
    const query = String(this.options).replaceAll("%2C", ",");
    return `#${this.path}${query && "?"}${query}`;
  }

  get isSearch() {
    return this.kind === "item" || this.kind === "image";
  }

  /** The view without its local options. */
  get gallery() {
    return this.with(Object.fromEntries(LOCAL.map((name) => [name, ""])));
  }

  /** A copy with these options set. An empty value removes one, and a list repeats it. */
  with(changes) {
    const view = new View(this.address);
    for (const [name, values] of Object.entries(changes)) {
      view.options.delete(name);
      for (const value of [values].flat()) if (value) view.options.append(name, value);
    }
    view.options.sort();
    return view;
  }

  /** The view at an address. From one search to another, the options go along. */
  leadingTo(address) {
    const next = new View(address);
    if (!this.isSearch || !next.isSearch) return next;
    return next.with(Object.fromEntries(CARRIED.map((name) => [name, this.options.getAll(name)])));
  }

  /** With a `like` or an `unlike` of an item added, or taken back if it was there. */
  voting(name, id) {
    const others = (vote) => this.options.getAll(vote).filter((each) => each !== id);
    const votes = { like: others("like"), unlike: others("unlike") };
    if (!this.options.getAll(name).includes(id)) votes[name].push(id);
    return this.with(votes);
  }
}
