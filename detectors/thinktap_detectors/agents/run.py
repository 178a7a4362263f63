"""A history as steps, with who spoke between them."""

from collections import Counter
from collections.abc import Sequence

from thinktap_detectors.agents.speakers import Speaker, person_text, relays_person, speaker_of
from thinktap_detectors.agents.steps import KnownSteps, Step
from thinktap_detectors.agents.text_calls import calls_in_text, is_result
from thinktap_detectors.caching import cached_property
from thinktap_detectors.findings import Channel, Evidence
from thinktap_detectors.history import Message, ToolCall, clip
from thinktap_detectors.phrasebook import lazy_regex

MOST_MESSAGES = 240
MOST_STEPS = 120
_OPENING_MESSAGES = 8
_OPENING_CHARS = 3000
_NUDGE_CHARS = 400
_TOOLS = {
    "system": lazy_regex(r"(?i)\btools?\b|function.call|\bsubmit\(|\bbash\b"),
    "user": lazy_regex(r"(?i)\b(?:use|call|following|available) (?:\S+ ){0,3}tools?\b|<tools>"),
}
_CLOSING = ("finish", "submit", "done", "finalanswer", "attemptcompletion", "taskcomplete")


def closes_task(call: ToolCall) -> bool:
    return call.name.lower().replace("_", "") in (*_CLOSING, "complete", "completetask")


def _answered(waiting: list[Step], result: Message) -> int:
    return next((n for n, step in enumerate(waiting) if step.call.id == result.tool_call_id), 0)


class Run:
    """The end of a history, and the reply to it: its `calls` and its `answer`.

    Unless `whole`, it reads the last `MOST_MESSAGES` messages and `MOST_STEPS` calls, so its cost
    does not grow with the session. `served` are the calls and results of tools that the provider
    ran inside the reply.
    """

    def __init__(
        self,
        messages: Sequence[Message],
        calls: Sequence[ToolCall] = (),
        answer: str = "",
        *,
        served: Sequence[tuple[ToolCall, Message]] = (),
        whole: bool = False,
        is_offered_tools: bool = False,
        known: KnownSteps | None = None,
    ) -> None:
        self.messages = messages
        self.calls = calls
        self.answer = answer
        self._is_offered_tools = is_offered_tools
        self.end = len(messages)  # the index of the reply's own steps
        self.start = 0 if whole else max(0, self.end - MOST_MESSAGES)
        self.steps: list[Step] = []
        self._user_messages: list[int] = []
        self._relayed: list[int] = []
        self._has_text_calls = self._has_gaps = False
        self._most = None if whole else MOST_STEPS
        self._read_history()
        if known is not None:
            self.steps[-MOST_STEPS:] = known.recall(self.steps[-MOST_STEPS:])
        for call, result in served[-MOST_STEPS:]:
            self.steps.append(step := Step(call, self.end, -1))
            step.result = result
        if not calls and self._has_text_calls:
            calls = calls_in_text(answer)
        self.reply = [Step(call, self.end, n) for n, call in enumerate(calls)][-MOST_STEPS:]
        self.steps += self.reply
        if self._most and len(self.steps) > self._most:
            self.steps = self.steps[-self._most :]
            self.start = self.steps[0].index

    @property
    def is_whole(self) -> bool:
        """Nothing that was done can be missing: the history is read from the person's task on."""
        roles = (message.role for message in self.messages[:_OPENING_MESSAGES])
        opener = next((role for role in roles if role != "system"), "")
        return self.start == 0 and opener == "user" and not self._has_gaps

    @cached_property
    def has_tools(self) -> bool:
        """The model is meant to act: it has made calls, or the opening messages speak of tools."""
        opening = (m for m in self.messages[:2] if m.role in _TOOLS)
        told = (_TOOLS[m.role].search(clip(m.content, _OPENING_CHARS)) for m in opening)
        return bool(self.steps) or self._is_offered_tools or any(told)

    @property
    def is_closing(self) -> bool:
        """The reply hands the task back to the person."""
        return all(closes_task(step.call) for step in self.reply)

    @cached_property
    def speakers(self) -> dict[int, Speaker]:
        """Who spoke in each message that is no call or result, in order."""
        counts = Counter(self.messages[index].content for index in self._user_messages)
        speakers = dict.fromkeys(self._relayed, Speaker.PERSON)
        for index in self._user_messages:
            message = self.messages[index]
            speakers[index] = speaker_of(message, is_repeated=counts[message.content] > 1)
        return dict(sorted(speakers.items()))

    def last_spoke(self, *who: Speaker, before: int | None = None) -> int:
        """The index of the last message by one of these, or -1."""
        end = self.end if before is None else before
        spoke = reversed(self.speakers.items())
        return next((index for index, speaker in spoke if index < end and speaker in who), -1)

    def asked(self, before: int | None = None) -> str:
        """What a person last said. If that was before the window, how the history opens."""
        index = self.last_spoke(Speaker.PERSON, before=before)
        if index >= 0:
            return person_text(self.messages[index])
        return "\n".join(filter(None, map(person_text, self.messages[:_OPENING_MESSAGES])))

    def evidence(self, step: Step) -> list[Evidence]:
        """Where a step's call is. A call that the provider ran is in no channel."""
        if step.index < self.end:
            has_others = len(self.messages[step.index].tool_calls) > 1
            position = step.position if has_others else None
            return [Evidence(Channel.HISTORY, message=step.index, call=position)]
        if step.position < 0:
            return []
        if not self.calls:
            return [Evidence(Channel.ANSWER, 0, len(self.answer))]
        start = sum(len(call.arguments) for call in self.calls[: step.position])
        return [Evidence(Channel.ARGUMENTS, start, start + len(step.call.arguments))]

    def _read_history(self) -> None:
        """Pairs calls with results by id, or by order where the API has no ids."""
        waiting: list[Step] = []
        for index in range(self.start, self.end):
            message = self.messages[index]
            if calls := message.tool_calls:
                waiting = [Step(call, index, n) for n, call in enumerate(calls[: self._most])]
                self.steps += waiting
            elif message.role == "tool":
                if waiting:
                    step = waiting.pop(_answered(waiting, message) if len(waiting) > 1 else 0)
                    step.result, step.result_index = message, index
                else:
                    self._has_gaps = True  # its call was dropped to fit the history
                if relays_person(message):
                    self._relayed.append(index)
            elif message.role == "user" and not self._read_text_calls(index):
                self._user_messages.append(index)

    def _read_text_calls(self, index: int) -> bool:
        """Whether a user message is the result of calls written in the text before it."""
        if not index:
            return False
        before, message = self.messages[index - 1], self.messages[index]
        if before.role != "assistant" or before.tool_calls:
            return False
        is_marked = is_result(message.content)
        if not is_marked and not before.content.rstrip().endswith(">"):
            return False
        calls = calls_in_text(before.content)
        if not calls or closes_task(calls[-1]) or calls[-1].name.startswith("ask"):
            return False
        if not is_marked and calls[-1].name not in self.messages[0].content:
            return False  # neither side says that this is a tool
        is_short = len(message.content) < _NUDGE_CHARS
        if not is_marked and is_short and speaker_of(message, is_repeated=True) is Speaker.NUDGE:
            return False  # the client did not take it for a call
        for position, call in enumerate(calls):
            self.steps.append(step := Step(call, index - 1, position))
            step.result, step.result_index = message, index
        self._has_text_calls = True
        return True
