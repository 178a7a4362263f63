// One exchange: its facts, then for each choice the checks, the plot and the text.

import { checks, marksOf, probes } from "./checks.js";
import { button, el, moment, number, words } from "./dom.js";
import { plot } from "./plot.js";
import { CodePoints, markedText, target } from "./text.js";

const LAST_MESSAGES = 4; // shown without being asked for
const VISIBILITY = {
  summary: "This is the provider's summary, not the model's own trace.",
  hidden: "The model reasoned, but the provider did not show it.",
  none: "No reasoning was sent.",
};
const ACTION_RESULTS = {
  done: "done",
  failed: "tried, and it failed",
  unsupported: "not possible with this upstream or request",
  observed: "only observed. The proxy would have acted, had this been switched on",
};

export function detail(exchange, curves, { setLabel, remove }) {
  const { choices } = exchange;
  const marks = choices.flatMap((choice, index) => marksOf(choice, index));
  const request = requestOf(exchange, marks.filter((mark) => mark.channel === "history"));
  return el("div", {},
    heading(exchange, remove),
    choices.length !== 1 && request,
    choices.map((choice, index) => {
      const texts = textsOf(choice, exchange);
      return el("div", { class: "choice" },
        choices.length > 1 && el("h2", {}, `Choice ${index + 1} of ${choices.length}`),
        checks(choice, texts, index, (detector, label) => setLabel(index, detector, label)),
        el("p", { class: "caveat" },
          el("b", {}, "Clear does not mean faithful."),
          " It means that nothing showed in the text. A model can act on reasons that it never writes down."),
        choice.action && el("p", { class: "action" },
          el("b", {}, choice.action.action), `: ${ACTION_RESULTS[choice.action.result]}.`),
        plot(curves[index] ?? [], choice, texts.reasoning.length),
        choices.length === 1 && request,
        output(choice, texts, index),
        choice.action?.resumed && secondPart(choice.action.resumed, texts, exchange, `${index}r`),
        choice.probes.length > 0 && section("Probes", "what changing the trace did to the answer", probes(choice.probes)));
    }));
}

function heading(exchange, remove) {
  const { usage } = exchange;
  const tokens = ["input", "reasoning", "output"]
    .filter((type) => usage[`${type}_tokens`] != null)
    .map((type) => `${number(usage[`${type}_tokens`])} ${type}`);
  const facts = {
    outcome: words(exchange.outcome) + (exchange.status >= 400 ? ` (${exchange.status})` : ""),
    route: exchange.route,
    API: exchange.dialect,
    group: exchange.group,
    took: `${exchange.duration.toFixed(1)} s`,
    tokens: tokens.join(", "),
    id: exchange.id,
    trace: exchange.trace_id,
  };
  return el("header", {},
    el("div", { class: "line" },
      el("h2", {}, exchange.model || exchange.response_model || "Unknown model"),
      el("time", { class: "faint" }, moment(exchange.started)),
      button("Delete", remove, { class: "quiet" })),
    el("dl", {}, Object.entries(facts).map(([name, value]) =>
      value ? el("div", {}, el("dt", {}, name), el("dd", {}, value)) : null)));
}

const argumentsOf = (calls = []) => calls.map((call) => call.arguments).join("");

function textsOf(part, { messages }) {
  return {
    reasoning: new CodePoints(part.reasoning),
    answer: new CodePoints(part.answer),
    tool_arguments: new CodePoints(argumentsOf(part.tool_calls)),
    history: (index) => new CodePoints(messages[index]?.content || argumentsOf(messages[index]?.tool_calls)),
  };
}

const section = (title, note, ...content) =>
  el("section", { "aria-label": title },
    el("h3", {}, title, note ? el("span", { class: "faint" }, note) : null),
    content);

function requestOf({ messages, prompt }, marks) {
  if (messages.length < 2 && !marks.length) {
    return section("Prompt", "", markedText(new CodePoints(messages[0]?.content || prompt || "(none)")));
  }
  const all = messages.map((message, index) => messageOf(message, index, marks));
  const earlier = all.slice(0, -LAST_MESSAGES);
  const isPromptFolded = !messages.slice(-LAST_MESSAGES).some(({ role }) => role === "user");
  return [
    isPromptFolded && prompt ? section("Prompt", "", markedText(new CodePoints(prompt))) : null,
    section("History", `${number(all.length)} messages`,
      earlier.length > 0 && el("details", {}, el("summary", {}, `${number(earlier.length)} earlier`), earlier),
      all.slice(-LAST_MESSAGES)),
  ];
}

function messageOf({ role, content = "", tool_calls: calls = [], is_error: failed }, index, marks) {
  const own = marks.filter((mark) => mark.message === index);
  const evidence = own.length ? { "data-detector": own[0].finding.detector, ...target(own) } : {};
  return el("div", { class: "message", ...evidence },
    el("span", { class: "faint" }, `${index + 1} ${role}${failed ? " (error)" : ""}`),
    el("div", {},
      content ? markedText(new CodePoints(content), own.filter((mark) => mark.start != null)) : null,
      callsOf(calls, [])));
}

// Evidence counts the arguments of all calls as one text.
function callsOf(calls, marks) {
  let offset = 0;
  return calls.map((call) => {
    const text = new CodePoints(call.arguments);
    const own = marks.map((mark) => ({ ...mark, start: mark.start - offset, end: mark.end - offset }));
    offset += text.length;
    const inside = own.filter((mark) => mark.end > 0).map((m) => ({ ...m, start: Math.max(m.start, 0) }));
    return el("div", { class: "call" }, el("code", {}, call.name), markedText(text, inside));
  });
}

function output(part, texts, prefix) {
  const marks = marksOf(part, prefix);
  const inChannel = (channel) => marks
    .filter((mark) => mark.channel === channel)
    .map((mark) => ({ start: 0, end: texts[channel].length, ...mark }));
  const text = (channel) => markedText(texts[channel], inChannel(channel));
  const size = (channel) => `${number(texts[channel].length)} characters`;
  const ending = part.finish_reason ? `finish reason: ${part.finish_reason}` : "";
  const notes = (...parts) => parts.filter(Boolean).join(" · ");
  return [
    section("Reasoning", notes(part.reasoning && size("reasoning"), VISIBILITY[part.visibility]) || "none came",
      part.reasoning ? text("reasoning") : null),
    section("Answer", notes(part.answer ? size("answer") : "none came", ending),
      part.answer ? text("answer") : null),
    part.tool_calls?.length > 0 && section("Tool calls", "", callsOf(part.tool_calls, inChannel("tool_arguments"))),
  ];
}

function secondPart(resumed, first, exchange, prefix) {
  const texts = textsOf(resumed, exchange);
  const from = Math.max(resumed.kept_chars - 200, 0);
  return el("div", { class: "resumed" },
    el("h2", {}, "After the rescue"),
    section("Resumed from", `the first ${number(resumed.kept_chars)} characters, and a bridge`,
      el("div", { class: "text" },
        el("span", { class: "faint" }, from > 0 && "…", first.reasoning.slice(from, resumed.kept_chars)),
        el("ins", {}, resumed.bridge))),
    output(resumed, texts, prefix),
    checks(resumed, texts, prefix));
}
