// The filter bar. Its state is the page's query string, so any view can be linked to.

import { byId, el, moment, words } from "./dom.js";

const form = byId("filters");
const controls = [...form.elements].filter((control) => control.name);
const ANY = ["", "All", ".*", "$__all"];
const SPANS = { "15m": "15 minutes", "1h": "1 hour", "6h": "6 hours", "1d": "1 day", "7d": "7 days" };

export function currentFilters() {
  const isFilter = ([name, value]) => controls.some((c) => c.name === name) && !ANY.includes(value);
  return new URLSearchParams([...new URLSearchParams(location.search)].filter(isFilter));
}

export function onFiltersChange(apply) {
  form.onsubmit = (event) => event.preventDefault();
  byId("clear").onclick = () => apply(new URLSearchParams());
  form.onchange = ({ target }) => {
    const filters = currentFilters();
    const text = target.type === "checkbox" ? (target.checked ? "true" : "") : target.value;
    filters.delete(target.name);
    if (target.name === "detector") filters.delete("kind");
    for (const value of text.split(", ")) if (value.trim()) filters.append(target.name, value.trim());
    apply(filters);
  };
}

export function showFilters({ kinds, outcomes }) {
  const filters = currentFilters();
  const options = {
    detector: Object.keys(kinds),
    kind: kinds[filters.get("detector")] ?? Object.values(kinds).flat(),
    outcome: outcomes,
    since: Object.keys(SPANS),
    until: [],
  };
  for (const control of controls) {
    const value = filters.getAll(control.name).join(", ");
    if (control.name in options) {
      const values = [...new Set(["", ...options[control.name], value])];
      control.replaceChildren(...values.map((v) => el("option", { value: v }, describe(v))));
    }
    if (control.type === "checkbox") control.checked = Boolean(value);
    else control.value = value;
  }
  form.elements.until.parentElement.hidden = !filters.has("until");
  byId("clear").hidden = !filters.size;
}

export function suggestFrom(exchanges) {
  for (const name of ["model", "route"]) {
    const list = form.elements[name].list;
    const known = new Set([...list.options].map((option) => option.value));
    for (const value of new Set(exchanges.map((exchange) => exchange[name]))) {
      if (value && !known.has(value) && known.size < 200) list.append(el("option", { value }));
    }
  }
}

function describe(value) {
  if (/^[\d.]+$/.test(value)) return moment(value > 1e11 ? value / 1000 : value);
  return value in SPANS ? `${SPANS[value]} ago` : words(value) || "any";
}
