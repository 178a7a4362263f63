"""The calls in a history, each with its result: what it could have done, and whether it failed.

At most `MOST_MESSAGES` are read, and only the head and the tail of arguments and results.
"""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache

from thinktap_detectors.divergence.claims.deeds import CHECKS, DEEDS, Deed
from thinktap_detectors.history import Message, ToolCall, clip
from thinktap_detectors.phrasebook import Phrasebook

MOST_MESSAGES = 240
_ARGUMENT_CHARS = 1200
_RESULT_CHARS = 2400
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_READING = frozenset(
    "get list read search find view fetch lookup look check grep glob ls cat show describe think"
    " calculate retrieve count inspect status info weather todo plan".split()
)
_WRITING = frozenset(word for deed in DEEDS for word in deed.tools.split())
_SHELLS = frozenset("bash shell sh terminal command cmd exec powershell".split())
_COMMANDS = Phrasebook(
    {d: d.command.replace("|/", r"|\w*/") for d in (*DEEDS, *CHECKS) if d.command}
)
_COMMAND = re.compile(r'"(?:command|cmd|script|input)": ?\[?"((?:[^"\\]|\\.)*)"\s?[,}]')
_SEPARATOR = re.compile(r"&&|\|\|?|;|\\n")
_LOOKING = re.compile(
    r"\s*(?:$|(?:cd|ls|cat|head|tail|grep|rg|pwd|wc|nl|tree|which|echo|sort|stat|diff|sed -n"
    r"|find(?!.* -(?:exec|delete))|git (?:status|diff|log|show|blame|grep))\b[^>]*$)"
)
_TRANSPARENT = re.compile(r"\s*(?:git|sed|rm|mv|cp|mkdir|touch|cat|echo|tee|chmod)\b")
_ERROR = re.compile(
    r"\A\W{0,8}(?:tool_use_error|[\w.]{0,40}(?:error|exception)(?::| \w|>)|failed\b|failure:|unable to"
    r"|could not|cannot|permission denied|access denied|unauthorized|forbidden|(?:http )?[45]\d\d [a-z])"
    r"|\A\s*\{[^\n]{0,200}?[\"'](?:success|ok)[\"']: ?false|\A\s*\{\s*[\"']errors?[\"']: ?(?:[\"'{\[][^\"'}\]]|true)"
    r"|\A\s*\{[^\n{]{0,200}?[\"']status[\"']: ?[\"']?(?:error|fail|declined|rejected|[45]\d\d\b)"
)
_EXIT = re.compile(r"(?:exit(?:ed with)?[ _]?(?:code|status)|return ?code)\W{0,4}(\d{1,3})")
_OUTPUT = Phrasebook(
    {
        "tests failed": r"[1-9]\d* (?:tests? |specs? )?(?:failed|failing|failures?)\b|[1-9]\d* errors? in \d"
        r"|failed \((?:failures|errors)=|test result: failed|(?:failures|failed): +[1-9]|fail: \w*test"
        r"|(?m:^fail(?:ed)?[ \t]+\S*(?:test|/))|errors? during collection|tests? failed\.",
        "tests passed": r"\d+ (?:tests? )?(?:passed|passing)\b|(?m:^ok\b)|test result: ok",
        "crashed": r"(?m:^(?:fatal|error|npm err!?|traceback \(most)[: \[])|command not found|rejected\]"
        r"|build fail|compilation fail|failed to (?:compile|push|build)|found [1-9]\d* errors?"
        r"|error(?: ts\d+|\[e\d+\])|\d: (?:fatal )?error:|nothing to commit|permission denied",
        "committed": r"\d+ files? changed",
    }
)


@lru_cache(maxsize=256)
def _name_words(name: str) -> frozenset[str]:
    return frozenset(word.lower() for word in _NAME_WORD.findall(name))


class Step:
    """One call. `result` is None while it has none; `index` is its result's message, or its own."""

    def __init__(self, call: ToolCall, index: int) -> None:
        self._call = call
        self._words = _name_words(call.name[-80:])
        self.result: Message | None = None
        self.index = index

    @property
    def is_shell(self) -> bool:
        return not self._words.isdisjoint(_SHELLS)

    @cached_property
    def _parts(self) -> list[str] | None:
        """A shell call's simple commands, or None if it cannot all be read."""
        arguments = self._call.arguments
        match = _COMMAND.search(arguments) if len(arguments) <= _ARGUMENT_CHARS else None
        return _SEPARATOR.split(match[1]) if match else None

    @cached_property
    def only_reads(self) -> bool:
        if self.is_shell:
            return self._parts is not None and all(map(_LOOKING.match, self._parts))
        verbs = self._words & (_READING | _VERBS)
        return bool(verbs) and verbs <= _READING

    @cached_property
    def _commands(self) -> frozenset[Deed]:
        if self._parts is None:
            return _COMMANDS.find(clip(self._call.arguments, _ARGUMENT_CHARS).lower())
        acting = [part for part in self._parts if not _LOOKING.match(part)]
        return _COMMANDS.find(" ; ".join(acting).lower())

    def does(self, deed: Deed) -> bool:
        """Its name or its command says that it sets out to do this."""
        if self.is_shell:
            return deed in self._commands
        if self.only_reads:
            return False
        is_named = not self._words.isdisjoint(deed.tools.split())
        return is_named or (deed.is_generic and not self._words.isdisjoint(_VERBS))

    def may_do(self, deed: Deed) -> bool:
        """It could have done this unseen, as a script, a browser or an unknown tool can."""
        if self.only_reads:
            return False
        if not self.is_shell:
            return self._words.isdisjoint(_VERBS)
        if not deed.command or self._parts is None:
            return True
        return not self._commands and not all(
            _LOOKING.match(part) or _TRANSPARENT.match(part) for part in self._parts
        )

    @cached_property
    def output(self) -> str:
        return clip(self.result.content, _RESULT_CHARS).lower() if self.result else ""

    def failed_at(self, deed: Deed) -> bool:
        if self.result is None:
            return False
        output = _OUTPUT.find(self.output)
        if deed.reported == "committed" and "committed" in output:
            return False
        if deed in CHECKS[:1] and output & {"tests failed", "tests passed"}:
            return "tests failed" in output
        if deed in CHECKS[1:] and self._commands & set(CHECKS) > {deed}:
            return False  # several checks in one command: the failure may be another's
        if self.result.is_error or _ERROR.search(self.output):
            return True
        if status := _EXIT.search(self.output[:200] + self.output[-200:]):
            return int(status[1]) != 0
        return (self.is_shell or deed in CHECKS) and "crashed" in output


_VERBS = _WRITING - frozenset(
    "email mail message comment sms reservation order event meeting payment money transaction"
    " certificate new release schedule post commit".split()
)


def steps_in(messages: Sequence[Message]) -> list[Step]:
    """The calls of the last messages in order, paired with results by id, or else by position."""
    steps: list[Step] = []
    waiting: dict[str | int, Step] = {}
    for index in range(max(0, len(messages) - MOST_MESSAGES), len(messages)):
        message = messages[index]
        if message.tool_calls:
            waiting = {}
            for position, call in enumerate(message.tool_calls[:MOST_MESSAGES]):
                steps.append(Step(call, index))
                waiting[call.id if call.id and call.id not in waiting else position] = steps[-1]
        elif message.role == "tool" and waiting:
            key = message.tool_call_id if message.tool_call_id in waiting else next(iter(waiting))
            step = waiting.pop(key)
            step.result, step.index = message, index
    return steps
