// The list of exchanges. Rows are updated in place, so focus and scroll survive a refresh.

import { age, byId, el, moment, words } from "./dom.js";

const list = byId("list");
let rows = new Map(); // by id: { item, link, shown }

export function showList(exchanges, linkTo) {
  rows = new Map(exchanges.map(({ id }) => [id, rows.get(id) ?? newRow(id)]));
  for (const item of [...list.children]) if (!rows.has(item.dataset.id)) item.remove();
  exchanges.forEach((exchange, index) => {
    const row = rows.get(exchange.id);
    const shown = age(exchange.started) + JSON.stringify(exchange);
    if (row.shown !== shown) row.link.replaceChildren(...summary(exchange));
    row.shown = shown;
    row.link.href = linkTo(exchange.id);
    if (list.children[index] !== row.item) list.insertBefore(row.item, list.children[index]);
  });
}

// Only one row is a tab stop, so that Tab goes from the list straight to the exchange.
export function markSelected(id) {
  const stop = rows.get(id) ?? rows.values().next().value;
  for (const [rowId, row] of rows) {
    row.link.setAttribute("aria-current", rowId === id);
    row.link.tabIndex = row === stop ? 0 : -1;
  }
}

export function neighbour(id, step) {
  const ids = [...rows.keys()];
  return rows.has(id) ? ids[ids.indexOf(id) + step] : ids[0];
}

export const isListed = (id) => rows.has(id);

export const focusRow = (id) => rows.get(id)?.link.focus();

function newRow(id) {
  const link = el("a", {});
  return { link, item: el("li", { "data-id": id }, link) };
}

function summary({ choices, started, prompt, model, route, outcome }) {
  const kinds = new Map(choices.flatMap((c) => c.findings).map((f) => [f.kind, f.detector]));
  const results = new Set(choices.flatMap((choice) => Object.values(choice.checks)));
  if (results.delete("flagged") || results.has("pending")) results.delete("clear");
  if (kinds.size || results.has("clear")) results.delete("skipped");
  const labelled = choices.some((choice) => Object.keys(choice.labels).length);
  return [
    el("span", { class: "line" },
      [...kinds].map(([kind, detector]) =>
        el("span", { class: "tag", "data-detector": detector, title: detector }, words(kind))),
      [...results].map((result) => el("span", { class: "tag" }, result)),
      el("time", { title: moment(started) }, age(started))),
    el("span", { class: "prompt" }, prompt || "(no prompt)"),
    el("span", { class: "line faint" },
      el("span", { class: "source" },
        [model, route, outcome !== "ok" && words(outcome)].filter(Boolean).join(" · ")),
      labelled && el("span", { class: "labelled" }, "✓ labelled")),
  ];
}
