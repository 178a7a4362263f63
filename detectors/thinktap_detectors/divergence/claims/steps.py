"""The calls in a history, each with its result: what it could have done, and whether it failed.

At most `MOST_MESSAGES` are read, and only the head and the tail of a call's arguments.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import msgspec

from thinktap_detectors.answers.stance import word_set
from thinktap_detectors.divergence.claims import deeds
from thinktap_detectors.divergence.claims.deeds import ACTIONS, CHECKS, Deed
from thinktap_detectors.divergence.claims.results import Sign, signs
from thinktap_detectors.history import Message, ToolCall, clip
from thinktap_detectors.phrasebook import Phrasebook, lazy_regex

MOST_MESSAGES = 240
MOST_STEPS = 120
_ARGUMENT_CHARS = 800
_SIMPLE_CHARS = 200
_NAME_CHARS = 80
_NAME_WORD = lazy_regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_READING = word_set(
    "get list read search find view fetch lookup look check grep glob ls cat show describe think"
    " browse calculate retrieve count inspect status info weather plan"
)
# Words that are as often nouns, as in `get_order`, do not make a tool one that changes things.
_CHANGING = frozenset().union(*(deed.tools for deed in ACTIONS)) - word_set(
    "email mail message comment sms reservation order event meeting payment money transaction"
    " issue new release schedule post commit pull pr"
)
_UNTELLING = _CHANGING | word_set("file files tool")
_SHELLS = word_set("bash shell sh terminal command cmd exec powershell")
_RUNNERS = word_set("run execute")
_OUTCOMES = word_set("ci output job logs checks pipeline workflow run runs build status")
_COMMANDS = Phrasebook({deed: deed.command for deed in (*ACTIONS, *CHECKS) if deed.command})
_SEPARATOR = lazy_regex(r"&&|\|\|?|;|\n")
_LOOKING = lazy_regex(
    r"\s*(?:$|(?:cd|ls|cat|head|tail|grep|rg|pwd|wc|nl|tree|which|echo|sort|stat|diff|sed -n"
    r"|find(?!.* -(?:exec|delete))|git (?:status|diff|log|show|blame|grep))\b[^>]*$)"
)
_HOUSEKEEPING = lazy_regex(r"\s*(?:git|sed|rm|mv|cp|mkdir|touch|cat|echo|tee|chmod)\b")


class _Arguments(msgspec.Struct):
    command: str | list[str] = ""
    cmd: str | list[str] = ""


@lru_cache(maxsize=256)
def _name_words(name: str) -> frozenset[str]:
    return frozenset(word.lower() for word in _NAME_WORD.findall(name))


class Step:
    """One call. `result` is None while it has none; `index` is its result's message, or its own."""

    def __init__(self, call: ToolCall, index: int) -> None:
        self._arguments = call.arguments
        self._words = _name_words(call.name[-_NAME_CHARS:])
        self._is_shell = self._words <= _RUNNERS or not self._words.isdisjoint(_SHELLS)
        self.result: Message | None = None
        self.index = index

    @cached_property
    def _acts(self) -> list[str] | None:
        """The parts of a shell command that do more than look, or None if it cannot all be read."""
        if len(self._arguments) > _ARGUMENT_CHARS:
            return None
        try:
            arguments = msgspec.json.decode(self._arguments, type=_Arguments)
        except (msgspec.DecodeError, UnicodeError):
            return None
        command = arguments.command or arguments.cmd
        parts = _SEPARATOR.split(command if isinstance(command, str) else " ".join(command))
        return [part for part in parts if not _LOOKING.match(part)] if command else None

    @cached_property
    def _commands(self) -> frozenset[Deed]:
        acts = [clip(self._arguments, _ARGUMENT_CHARS)] if self._acts is None else self._acts
        text = " ; ".join(acts).lower()
        # Tests run on stashed code are meant to fail.
        return _COMMANDS.find(text) if acts and "git stash" not in text else frozenset()

    @cached_property
    def _only_reads(self) -> bool:
        verbs = self._words & (_READING | _CHANGING)
        is_view = "editor" in self._words and '"view"' in self._arguments[:40]
        return is_view or "todo" in self._words or (bool(verbs) and verbs <= _READING)

    def does(self, deed: Deed) -> bool:
        """Its name or its command says that it sets out to do this."""
        if self._is_shell:
            return bool(deed.command) and deed in self._commands
        tools = deed.tools | _CHANGING if deed in (deeds.WRITE, deeds.SUCCESS) else deed.tools
        return not self._only_reads and not self._words.isdisjoint(tools)

    def may_do(self, deed: Deed) -> bool:
        """It could have done or shown this unseen, as a script, a browser or a CI log can."""
        if not self._is_shell:
            if self._only_reads:
                return deed in CHECKS and not self._words.isdisjoint(_OUTCOMES)
            return self._words.isdisjoint(_CHANGING)
        if self._acts is None:
            return True
        if not deed.command and deed is not deeds.SUCCESS:
            return bool(self._acts)
        is_known = deed is not deeds.SUCCESS and deed not in CHECKS[1:] and self._commands
        return not is_known and not all(map(_HOUSEKEEPING.match, self._acts))

    def is_about(self, sentence: str) -> bool:
        """The sentence names what the tool works on, as "event" for `create_event`."""
        return any(len(word) > 3 and word in sentence for word in self._words - _UNTELLING)

    def came_to_nothing(self) -> bool:
        """It failed, and was too simple to have done part of its work first."""
        if len(self._arguments) > _SIMPLE_CHARS:
            return False
        is_simple = len(self._acts or ()) == 1 if self._is_shell else "\\n" not in self._arguments
        return is_simple and self.failed_at(deeds.WRITE)

    def failed_at(self, deed: Deed) -> bool:
        if self.result is None:
            return False
        shown = signs(self.result)
        if deed is deeds.COMMIT and Sign.COMMITTED in shown:
            return False
        is_test = deed is deeds.TESTS or (deed is deeds.SUCCESS and self.does(deeds.TESTS))
        if is_test and shown & {Sign.TESTS_FAILED, Sign.TESTS_PASSED}:
            return Sign.TESTS_FAILED in shown
        is_compound = self._is_shell and len(self._acts or ()) != 1 and self._commands > {deed}
        if is_compound and deed not in (deeds.COMMIT, deeds.PUSH):
            return False  # several things in one command: the failure may be another's
        if shown & {Sign.ERROR, Sign.CLEAN_EXIT}:
            return Sign.ERROR in shown
        is_program = self._is_shell or deed in CHECKS
        return (Sign.CRASH if is_program else Sign.REFUSAL) in shown


def steps_in(messages: Sequence[Message]) -> list[Step]:
    """The calls of the last messages in order, paired with results by id, or else by position."""
    steps: list[Step] = []
    waiting: dict[str | int, Step] = {}
    first, count = len(messages), 0
    while first > max(0, len(messages) - MOST_MESSAGES) and count <= MOST_STEPS:
        first -= 1
        count += len(messages[first].tool_calls)
    for index in range(first, len(messages)):
        message = messages[index]
        if message.tool_calls:
            waiting = {}
            for position, call in enumerate(message.tool_calls[: MOST_STEPS + 1]):
                steps.append(Step(call, index))
                waiting[call.id if call.id and call.id not in waiting else position] = steps[-1]
        elif message.role == "tool" and waiting:
            key = message.tool_call_id if message.tool_call_id in waiting else next(iter(waiting))
            step = waiting.pop(key)
            step.result, step.index = message, index
    return steps
