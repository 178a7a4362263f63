// Building nodes and wording values. A string always becomes a text node, never markup.

export const byId = (id) => document.getElementById(id);

export const el = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const button = (text, onclick, attributes) =>
  el("button", { type: "button", onclick, ...attributes }, text);

const isGiven = (value) => value != null && value !== false;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else if (isGiven(value)) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (isGiven(child)) node.append(child);
  return node;
}

export const number = (value) => value.toLocaleString("en");

export const words = (name) => name.replaceAll("_", " ");

export const moment = (seconds) =>
  new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

export function age(started) {
  const seconds = Date.now() / 1000 - started;
  for (const [unit, length] of [["d", 86400], ["h", 3600], ["min", 60]]) {
    if (seconds >= length) return `${Math.floor(seconds / length)} ${unit} ago`;
  }
  return "just now";
}
