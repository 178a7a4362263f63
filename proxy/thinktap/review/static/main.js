// Ties the parts together: the address, the live refresh, labels and keys.

import { call, pathOf, read } from "./api.js";
import { detail } from "./detail.js";
import { byId, el, number } from "./dom.js";
import { currentFilters, onFiltersChange, showFilters, suggestFrom } from "./filters.js";
import { focusRow, isListed, markSelected, neighbour, showList } from "./list.js";
import { jumpTo } from "./text.js";

const PAGE = 50;
const MOST_GROWN = 1000; // rows, unless the reviewer asks for more
const REFRESH_MS = 2000;

let vocabulary = null;
let wanted = PAGE;
let selected = null;
let opened = null; // the exchange that the detail shows
let listTurn = 0; // a reply to anything but the latest request is dropped

function showProblem(error) {
  byId("problem").hidden = !error;
  byId("problem").textContent = error?.message ?? "";
}

const reporting = (action) => (...given) => action(...given).catch(showProblem);

const chosenId = () => new URLSearchParams(location.search).get("id") || null;

function linkTo(id) {
  const query = currentFilters();
  query.set("id", id);
  return `?${query}`;
}

// New exchanges must not push the reviewer's place off the end of the list.
function lacksPlace(exchanges) {
  const place = chosenId() === opened?.id && isListed(opened.id) ? opened.started : Infinity;
  return exchanges.length < MOST_GROWN && exchanges.at(-1)?.started >= place;
}

async function refreshList() {
  const turn = ++listTurn;
  const exchanges = [];
  let next = "";
  while (next !== null && (exchanges.length < wanted || lacksPlace(exchanges))) {
    const limit = Math.min(Math.max(wanted - exchanges.length, PAGE), 500);
    const page = await read(`exchanges?brief=true&limit=${limit}&cursor=${encodeURIComponent(next)}&${currentFilters()}`);
    exchanges.push(...page.exchanges);
    next = page.next;
  }
  if (turn !== listTurn) return;
  wanted = Math.max(wanted, exchanges.length);
  showList(exchanges, linkTo);
  markSelected(selected);
  suggestFrom(exchanges);
  byId("older").hidden = next === null;
  byId("count").textContent = `${number(exchanges.length)}${next ? "+" : ""} exchange${exchanges.length === 1 ? "" : "s"}`;
  if (!selected && exchanges.length) await open(exchanges[0].id);
  else if (!selected) showNothing();
  else if (isStale(exchanges.find(({ id }) => id === selected))) await open(selected);
}

function showNote(text) {
  opened = null;
  byId("detail").replaceChildren(el("p", { class: "note" }, text));
}

function showNothing() {
  showNote(currentFilters().size
    ? "No stored exchange matches these filters."
    : "Nothing is stored yet. Flagged exchanges appear here as they end; serve with --keep all to see every one.");
}

const resultsOf = ({ choices }) => JSON.stringify(choices.map((c) => [c.checks, c.findings, c.probes]));

function isStale(listed) {
  if (opened?.id !== selected) return false;
  if (listed) return resultsOf(listed) !== resultsOf(opened);
  return opened.choices.some((choice) => Object.values(choice.checks).includes("pending"));
}

async function open(id) {
  selected = id;
  markSelected(id);
  let exchange, novelty;
  try {
    [exchange, novelty] = await Promise.all([read(pathOf(id)), read(`${pathOf(id)}/novelty`)]);
  } catch (error) {
    if (id === selected) showNote(`This exchange cannot be shown: ${error.message}.`);
    return;
  }
  if (id !== selected || (opened?.id === id && resultsOf(opened) === resultsOf(exchange))) return;
  const scroll = opened?.id === id ? byId("detail").scrollTop : 0;
  opened = exchange;
  const actions = { setLabel: (...label) => setLabel(id, ...label), remove: reporting(() => remove(id)) };
  byId("detail").replaceChildren(detail(exchange, novelty.choices, actions));
  byId("detail").scrollTop = scroll;
}

async function setLabel(id, choice, detector, label) {
  const saved = await read(`${pathOf(id)}/labels`, "PUT", { choice, detector, label }).catch((error) => {
    alert(`The label was not saved: ${error.message}.`);
    throw error;
  });
  Promise.all([refreshList(), refreshPrecision()]).catch(showProblem);
  return saved.labels[detector];
}

async function remove(id) {
  if (!confirm("Delete this exchange and its labels for good?")) return;
  await call(pathOf(id), "DELETE");
  const next = neighbour(id, 1);
  history.replaceState(null, "", next ? linkTo(next) : `?${currentFilters()}`);
  await followAddress();
}

async function refreshPrecision() {
  const { detectors } = await read(`precision?${currentFilters()}`);
  const figures = Object.entries(detectors).map(([detector, { right, wrong, missed, precision }]) =>
    el("span", { "data-detector": detector },
      `${detector} `,
      el("b", {}, precision === null ? "–" : `${Math.round(100 * precision)}%`),
      el("span", { class: "faint" },
        precision !== null && ` ${right} of ${right + wrong}`,
        missed > 0 && ` · ${missed} missed`)));
  const title = "The share of labelled findings that were marked right, under the filters below";
  byId("precision").replaceChildren(el("span", { class: "faint", title }, "Precision from labels"), ...figures);
}

async function followAddress() {
  selected = chosenId();
  wanted = PAGE;
  showFilters(vocabulary);
  await Promise.all([selected && open(selected), refreshList(), refreshPrecision()]);
  showProblem(null);
}

function go(id, record = "pushState") {
  history[record](null, "", linkTo(id));
  focusRow(id);
  open(id);
}

function move(step) {
  const id = neighbour(selected, step);
  if (id) go(id, "replaceState");
}

function nextEvidence() {
  const all = [...document.querySelectorAll("[data-evidence]")];
  jumpTo(all[(all.indexOf(document.activeElement) + 1) % all.length]);
}

// The key goes to the first flagged check with no label, so pressing it again moves on.
function labelNext(value) {
  if (opened?.id !== selected) return;
  const flagged = [...document.querySelectorAll(".check.flagged .labels")];
  const labels = flagged.find((group) => !group.querySelector("[aria-pressed=true]")) ?? flagged.at(-1);
  labels?.querySelector(`[data-label=${value}][aria-pressed=false]`)?.click();
}

const KEYS = {
  j: () => move(1),
  k: () => move(-1),
  e: nextEvidence,
  r: () => labelNext(true),
  w: () => labelNext(false),
  "/": () => byId("filters").elements.model.focus(),
};
const LIST_KEYS = { ArrowDown: KEYS.j, ArrowUp: KEYS.k };

document.onkeydown = (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || target.closest("dialog")) return;
  if (target.matches("input:not([type=checkbox]), select")) {
    if (key === "Escape") target.blur();
    return;
  }
  const action = KEYS[key] ?? (target.closest("#list") && LIST_KEYS[key]);
  if (!action) return;
  event.preventDefault();
  action();
};

byId("list").onclick = (event) => {
  const id = event.target.closest("li")?.dataset.id;
  if (!id || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(id);
};

byId("older").onclick = reporting(() => {
  wanted += PAGE;
  return refreshList();
});

// A plain link could not carry the token.
byId("export").onclick = reporting(async () => {
  const records = await (await call(`labels?${currentFilters()}`)).blob();
  if (!records.size) return alert("Nothing under these filters is labelled yet.");
  const href = URL.createObjectURL(records);
  el("a", { href, download: "thinktap-labels.jsonl" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
});

onpopstate = reporting(followAddress);

onFiltersChange(reporting((filters) => {
  history.pushState(null, "", `?${filters}`);
  return followAddress();
}));

async function refresh() {
  const began = performance.now();
  try {
    if (!vocabulary) {
      vocabulary = await read("vocabulary");
      await followAddress();
    } else if (!document.hidden) {
      await refreshList();
      showProblem(null);
    }
  } catch (error) {
    showProblem(error);
  }
  // A slow store is asked less often.
  setTimeout(refresh, REFRESH_MS + Math.min(2 * (performance.now() - began), 8000));
}

refresh();
