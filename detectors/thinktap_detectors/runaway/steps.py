"""An agent's recent calls, each with its result, and what kind of step each one is."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property

import msgspec

from thinktap_detectors.history import Message, ToolCall, clip

_MOST_STEPS = 64
_MOST_MESSAGES = 256
_READ_CHARS = 2000

_WORD = re.compile(r"[^\W\d_\u3040-\u9fff]+|\d+|[\u3040-\u9fff]")
# What differs between two runs of one command although nothing has changed.
_VOLATILE = re.compile(
    r"\d(?<!\d\d)(?:\d?:\d\d:\d\d(?:[.,]\d+)?|x[0-9a-f]{6,}"
    r"|\d{0,5}\.\d{1,9} ?(?:m?s|sec(?:ond)?s?)\b|\d{0,5} ?ms\b)"
    r"|-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}"
)
_UUID_HEAD = re.compile(r"[0-9a-f]{8}\0")
_FAILURE = re.compile(
    r"error(?!s?\"?[:=] ?(?:null|none|false|0|\[\]|\"\"))|exception|traceback|(?<!\b0 )fail|invalid"
    r"|denied|not found|no such|cannot|can't|could not|unable|(?<!warning: )unknown"
    r"|no (?:match|result|replacement|change)|did not|not (?:allowed|permitted|recognized|valid)"
    r"|^\W*(?:\w+\W+)?\[\]|not exist|refused|rejected"
    r"|错误|失败|エラー|失敗|오류|실패|ошибк|fehler|erreur"
)
_WAITS = re.compile(
    r"(?<![a-z])(?:sleep|wait|poll|watch|tail|progress|heartbeat|ping|health|(?<!git )status"
    r"|squeue|kubectl get|docker ps|gh run|pr checks)(?![a-z])"
    r"|(?:bash|task|job|shell|command|terminal)_?output|(?:check|get)_?(?:job|task|run|inbox)"
)
_PENDING = re.compile(
    r"(?<![a-z])(?:pending|queued|in[ _-]progress|processing|provisioning|waiting|building"
    r"|starting|creating|deploying|not (?:yet|ready|finished|done)|no new|try again (?:later|in)"
    r"|retry[ _-]after|rate[ _-]limit|running(?! \w)|still \w+ing)(?![a-z])"
    r"|处理中|进行中|実行中|処理中"
)
_EDITING_TOOL = re.compile("(?<!cr)edit|write|replace|patch")
_EDITING_COMMAND = re.compile(r"\b(?:sed -i|cat (?:>|<<)|apply_patch|git apply|tee )")
_ADVANCING_TOOL = re.compile(
    r"next|step|continue|scroll|press|key|click|move|advance|swipe|roll|undo|increment|pop|tick"
)
_ADVANCING_ARGUMENT = re.compile(
    r'"(?:command|cmd|input|chars|action|direction)":'
    r'"(?:[nsc]|[ns]i|next|step\w*|cont\w*|up|down|left|right|forward|key|scroll\w*)(?:\\n)?"'
)


class Step:
    """One call. `result` is None until it has been answered. Only `_READ_CHARS` are parsed."""

    def __init__(self, call: ToolCall, turn: int, result: Message | None) -> None:
        self.name = call.name
        self.turn = turn  # the index of the message that made the call
        self.result = result.content if result else None
        self._raw_arguments = call.arguments
        self._is_error = bool(result and result.is_error)

    @cached_property
    def arguments(self) -> str:
        """The arguments, whatever their spacing and the order of their keys."""
        raw = self._raw_arguments
        if len(raw) > _READ_CHARS:
            return raw
        try:
            return msgspec.json.encode(msgspec.json.decode(raw), order="sorted").decode()
        except (ValueError, RecursionError):
            return raw

    @cached_property
    def argument_words(self) -> set[str]:
        return _words(self.arguments.replace("\\n", " "))

    @cached_property
    def result_words(self) -> set[str]:
        return _words(self.result or "")

    @cached_property
    def steady_result(self) -> str:
        """The result without its clock times, durations, addresses and ids."""
        result = self.result or ""
        if len(result) > _READ_CHARS:
            middle = result[_READ_CHARS // 2 : -_READ_CHARS // 2]
            return _steady(clip(result, _READ_CHARS)) + middle
        return _steady(result)

    @cached_property
    def failed(self) -> bool:
        result = self.result or ""
        return self._is_error or bool(_FAILURE.search(result[:160].lower()))

    @property
    def edits(self) -> bool:
        """Whether it changes a file, by a tool for that or through a shell."""
        name, command = self.name.lower(), self.arguments[:200]
        return bool(_EDITING_TOOL.search(name) or _EDITING_COMMAND.search(command))

    @cached_property
    def may_repeat(self) -> bool:
        """Whether it waits or moves something on, so that getting the same result is normal."""
        name, arguments = self.name.lower(), self.arguments[:200].lower()
        result = (self.result or "").lower() if len(self.result or "") < 600 else ""
        if _PENDING.search(result):
            return True
        waits = _WAITS.search(name) or (len(arguments) < 200 and _WAITS.search(arguments))
        if waits and not self.failed:
            return True
        advances = _ADVANCING_TOOL.search(name) or _ADVANCING_ARGUMENT.search(arguments)
        return "sleep" in name + arguments or (bool(advances) and not self.failed)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(clip(text, _READ_CHARS // 2).lower()))


def _steady(text: str) -> str:
    text = _VOLATILE.sub("\0", text)
    return _UUID_HEAD.sub("", text) if "\0" in text else text


def recent_steps(
    messages: Sequence[Message], calls: Sequence[ToolCall], exempt: Sequence[str]
) -> list[Step]:
    """The last steps since the user last took a turn, newest first, `calls` among them."""
    steps = [Step(call, len(messages), None) for call in reversed(calls[-_MOST_STEPS:])]
    results: list[Message] = []
    for index in range(len(messages) - 1, max(len(messages) - _MOST_MESSAGES, 0) - 1, -1):
        message = messages[index]
        if message.role == "tool":
            results.insert(0, message)
        elif message.tool_calls:
            steps += reversed(_answered(message.tool_calls[:_MOST_STEPS], index, results))
            results = []
        elif message.role == "user" and index and _ends_a_turn(messages[index - 1]):
            break
        if len(steps) >= _MOST_STEPS:
            break
    return [s for s in steps[:_MOST_STEPS] if not any(fnmatchcase(s.name, e) for e in exempt)]


def _ends_a_turn(message: Message) -> bool:
    return message.role == "assistant" and not message.tool_calls


def _answered(calls: Sequence[ToolCall], turn: int, results: list[Message]) -> list[Step]:
    """Pair calls with results by id, or by order where the API has no ids."""
    by_id = {result.tool_call_id: result for result in results if result.tool_call_id}
    in_order = [*results, *[None] * len(calls)]
    has_ids = len(by_id) == len(results) and any(call.id in by_id for call in calls)
    return [
        Step(call, turn, by_id.get(call.id) if has_ids else result)
        for call, result in zip(calls, in_order, strict=False)
    ]
