// Novelty and entropy along the reasoning and then the answer, with the onset of a runaway.

import { el, number, svg } from "./dom.js";

export function plot(novelty, choice, reasoningLength) {
  if (novelty.length < 3) return null;
  const length = novelty.at(-1)[0];
  const x = (offset) => Math.min((100 * offset) / length, 100);
  const line = (points, top) => points.map(([at, y]) => `${x(at)},${100 - (100 * y) / top}`).join(" ");
  const mostEntropy = choice.entropy.reduce((most, [, nats]) => Math.max(most, Math.ceil(nats)), 1);
  const curve = line([[0, novelty[0][1]], ...novelty], 1);
  const runaway = choice.findings.find((f) => f.detector === "runaway" && isInText(f.evidence[0]));
  const base = runaway?.evidence[0].channel === "answer" ? reasoningLength : 0;
  const onset = runaway && base + runaway.evidence[0].start;
  const rule = (name, at) => svg("line", { class: name, x1: x(at), x2: x(at), y1: 0, y2: 100 });
  const key = (name, text) => el("span", { class: `key ${name}` }, text);
  const rules = [
    runaway && ["onset", onset, "onset"],
    runaway?.at > 0 && ["fired", runaway.at, "flagged"],
    reasoningLength > 0 && reasoningLength < length && ["answer", reasoningLength, "answer"],
  ].filter(Boolean);
  const hasEntropy = choice.entropy.length > 1;
  return el("figure", {},
    el("figcaption", {},
      key("novelty", "novelty: share of new wording"),
      hasEntropy && key("entropy", "entropy"),
      rules.map(([name, at, text]) => key(`rule ${name}`, `${text} at ${number(at)}`))),
    axis("y", "1", "0"),
    svg("svg", {
      viewBox: "0 0 100 100",
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": `Novelty goes from ${novelty[0][1]} to ${novelty.at(-1)[1]}`,
    },
      runaway && svg("rect", {
        class: "looping",
        x: x(onset),
        width: x(base + runaway.evidence[0].end) - x(onset),
        height: 100,
      }),
      svg("polygon", { class: "novelty", points: `0,100 ${curve} 100,100` }),
      svg("polyline", { class: "novelty", points: curve }),
      hasEntropy && svg("polyline", { class: "entropy", points: line(choice.entropy, mostEntropy) }),
      rules.map(([name, at]) => rule(name, at))),
    hasEntropy && axis("y entropy", `${mostEntropy} nats`, "0"),
    axis("x", "0", `${number(length)} characters`));
}

const isInText = (evidence) =>
  ["reasoning", "answer"].includes(evidence?.channel) && evidence.start != null;

const axis = (name, ...ends) =>
  el("div", { class: `axis ${name}` }, ends.map((end) => el("span", {}, end)));
