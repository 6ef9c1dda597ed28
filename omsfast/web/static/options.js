// The forms in the header show a view's options, and say how the user has changed them.

const formOf = (view) => document.querySelector(`form[data-kinds~="${view.kind}"]`);
const inputsOf = (view) => [...(formOf(view)?.elements ?? [])];

/** Shows the tab, the form and the values of a view. The input `inUse` is left as it is. */
export function showOptions(view, inUse = null) {
  for (const element of document.querySelectorAll("[data-kinds]")) {
    const belongs = element.dataset.kinds.split(" ").includes(view.kind);
    if (element.matches("a")) element.ariaCurrent = belongs ? "page" : null;
    else element.hidden = !belongs;
  }
  for (const input of inputsOf(view).filter((each) => each !== inUse)) {
    if (input.type === "checkbox") input.checked = view.options.has(input.name);
    else input.value = view.options.get(input.name) ?? input.defaultValue;
  }
}

/** The view with the forms' defaults spelt out, as the server's own may differ. */
export function withDefaults(view) {
  const missing = inputsOf(view).filter(
    (input) => !view.options.has(input.name) && !input.parentElement.matches("[data-kinds]"),
  );
  return view.with(Object.fromEntries(missing.map((input) => [input.name, input.defaultValue])));
}

/** The option that an input now holds. Throws a sentence if it cannot be used. */
export function optionOf(input) {
  if (!input.validity.valid) {
    const name = input.labels[0].textContent.trim();
    const allowed = input.pattern
      ? "four whole numbers: x,y,width,height"
      : `a whole number from ${input.min} to ${input.max}`;
    throw new Error(`${name} must be ${allowed}.`);
  }
  if (input.type === "checkbox") return { [input.name]: input.checked ? "on" : "" };
  if (input.type === "number" && input.value) {
    return { [input.name]: String(input.valueAsNumber) };
  }
  return { [input.name]: input.name === "under" ? fullFolder(input) : input.value };
}

/** Offers labels and folders as the user types. */
export function suggest(choices) {
  for (const [name, values] of Object.entries(choices)) {
    document.getElementById(name).replaceChildren(...values.map((value) => new Option(value)));
  }
}

/** Cards show only the end of a folder's path. It stands for the folder, if it fits just one. */
function fullFolder(input) {
  const ending = input.value.replace(/^…?[\\/]?/, "").replace(/[\\/]$/, "");
  const paths = [
    ...[...input.list.options].map((option) => `${option.value}/`),
    ...[...document.querySelectorAll("figcaption[title]")].map((caption) => caption.title),
  ];
  const folders = paths.flatMap((path) =>
    [...path.matchAll(/[\\/]/g)].map((separator) => path.slice(0, separator.index)),
  );
  const fits = (folder) => folder.endsWith(`/${ending}`) || folder.endsWith(`\\${ending}`);
  const fitting = new Set(folders.filter(fits));
  return ending && fitting.size === 1 ? [...fitting][0] : input.value;
}
