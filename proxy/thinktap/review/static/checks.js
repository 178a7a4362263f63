// What each check concluded, with its evidence quoted and the reviewer's buttons.

import { button, el, number, words } from "./dom.js";
import { jumpTo } from "./text.js";

const QUOTE = 160;
const QUOTES = 3;

// `texts` holds each channel as CodePoints. With no `setLabel` there are no buttons.
export function checks(report, texts, prefix, setLabel) {
  const detectors = new Set([...Object.keys(report.checks), ...report.findings.map((f) => f.detector)]);
  return el("div", { class: "checks" }, [...detectors].map((detector) => {
    const findings = report.findings.filter((finding) => finding.detector === detector);
    const result = findings.length ? "flagged" : report.checks[detector];
    const [score, reason] = [report.scores[detector], report.skipped[detector]];
    return el("div", { class: `check ${result}`, "data-detector": detector, role: "group", "aria-label": detector },
      el("div", { class: "line" },
        el("strong", {}, detector),
        el("span", { class: "tag", "data-detector": result === "flagged" && detector }, result),
        el("span", { class: "faint" }, [
          result === "pending" && "queued for a deeper check",
          reason && words(reason),
          score != null && `score ${score.toFixed(2)}`,
        ].filter(Boolean).join(" · ")),
        setLabel && labelButtons(report.labels[detector], result, (to) => setLabel(detector, to))),
      findings.map((f) => findingOf(f, texts, `${prefix}.${report.findings.indexOf(f)}`)));
  }));
}

export function marksOf(report, prefix) {
  return report.findings.flatMap((finding, i) =>
    finding.evidence.map((evidence, j) => ({ ...evidence, finding, key: `${prefix}.${i}.${j}` })));
}

export function probes(results) {
  const cell = (value) => (typeof value === "number" ? String(+value.toPrecision(3)) : words(value ?? "–"));
  const columns = ["probe", "result", "effect", "p", "runs"];
  if (results.some((result) => result.reason)) columns.push("reason");
  return el("table", {},
    el("tr", {}, columns.map((column) => el("th", { scope: "col" }, column))),
    results.map((result) => el("tr", {}, columns.map((column) => el("td", {}, cell(result[column]))))));
}

function labelButtons(label, result, setLabel) {
  const options = result === "flagged" ? [["Right", true], ["Wrong", false]] : [["Missed", true], ["Nothing here", false]];
  const buttons = options.map(([text, value]) =>
    button(text, async () => {
      label = await setLabel(label === value ? null : value);
      show();
    }, { "data-label": String(value) }));
  const show = () => buttons.forEach((b, i) => b.setAttribute("aria-pressed", label === options[i][1]));
  show();
  return el("span", { class: "labels" }, buttons);
}

function findingOf(finding, texts, prefix) {
  const facts = [`${finding.tier} tier`, finding.conclusive && "conclusive"].filter(Boolean);
  const more = finding.evidence.length - QUOTES;
  return el("div", { class: "finding" },
    el("p", {},
      el("b", {}, words(finding.kind)), `: ${finding.message} `,
      el("span", { class: "faint" }, facts.join(" · "))),
    finding.evidence.slice(0, QUOTES).map((evidence, index) => {
      const jump = () => jumpTo(document.querySelector(`[data-evidence~="${prefix}.${index}"]`));
      return button(quote(evidence, texts), jump, { class: "quote", title: "Show in place" });
    }),
    more > 0 && el("p", { class: "faint" }, `and ${number(more)} more, marked below`));
}

function quote({ channel, message, start = 0, end = Infinity }, texts) {
  const text = channel === "history" ? texts.history(message) : texts[channel];
  const place = channel === "history" ? `message ${message + 1}` : words(channel);
  const isLong = Math.min(end, text.length) - start > QUOTE;
  return [
    el("span", { class: "faint" }, place),
    el("span", { dir: "auto" }, text.slice(start, Math.min(end, start + QUOTE)), isLong && "…"),
  ];
}
