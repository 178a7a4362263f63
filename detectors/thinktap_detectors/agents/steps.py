"""One call with its result. Each part is parsed when first asked for, and then kept."""

import shlex

import msgspec

from thinktap_detectors.agents.arguments import Use, uses_in
from thinktap_detectors.agents.edits import PATHS, edits_by_command, edits_by_tool
from thinktap_detectors.agents.patches import Edit
from thinktap_detectors.agents.programs import is_housekeeping, only_looks, runs_tests
from thinktap_detectors.agents.results import Sign, lines_of, output_of, signs_in, unnumbered
from thinktap_detectors.agents.shell import Command, commands_in
from thinktap_detectors.caching import cached_property
from thinktap_detectors.history import Message, ToolCall


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SHELLS = _words("bash shell sh terminal command cmd exec powershell")
_RUNNERS = _words("run execute")
_READING = _words(
    "get list read search find view fetch lookup look check grep glob ls cat show describe"
    " browse calculate retrieve count inspect status info weather"
)
CHANGING = _words(
    "create add save write append upload submit insert update change modify edit editor rename move"
    " replace patch apply set put make close assign archive reset restart send forward reply notify"
    " invite share publish tweet book reserve reschedule purchase buy checkout cancel delete remove"
    " void terminate revoke pay refund transfer charge return exchange rm erase trash drop clear"
    " push merge deploy rollout install"
)
_LISTENERS = _words("stdin output wait")  # bring what a command that still runs has printed
_NOTES = _words("todo todos think thinking plan")
# Fields that say why or for how long, and not what.
_ASIDES = _words(
    "explanation justification thought reasoning task_progress timeout timeout_ms yield_time_ms"
    " max_output_tokens security_risk"
)
_LABEL_CHARS = 120
_TEST_RESULTS = frozenset((Sign.TESTS_FAILED, Sign.TESTS_PASSED))


class Step:
    """`index` is the message that made the call, and `position` its place among that one's calls.

    `result` is None until the call has been answered.
    """

    def __init__(self, call: ToolCall, index: int, position: int) -> None:
        self.call = call
        self.index = self.result_index = index
        self.position = position
        self.result: Message | None = None

    @cached_property
    def uses(self) -> list[Use]:
        return uses_in(self.call)

    @cached_property
    def words(self) -> frozenset[str]:
        """The words in the names of the tools that it uses."""
        return frozenset().union(*(use.words for use in self.uses))

    @cached_property
    def script(self) -> str:
        """What it gives to a shell."""
        return "\n".join(filter(None, map(_script_of, self.uses)))

    @cached_property
    def commands(self) -> list[Command]:
        return commands_in(self.script) if self.script else []

    @cached_property
    def edits(self) -> list[Edit]:
        by_tools = [edit for use in self.uses for edit in edits_by_tool(use)]
        return by_tools + [edit for command in self.commands for edit in edits_by_command(command)]

    @cached_property
    def paths(self) -> list[str]:
        """The files that it names, and for a command its other operands too."""
        named = filter(None, (use.text(*PATHS, "absolute_path") for use in self.uses))
        return [*named, *(word for command in self.commands for word in command.operands)]

    @cached_property
    def request(self) -> str:
        """What it asks, whatever the spacing, the order of the keys and the reasons given."""
        asides = _ASIDES | {"description"} if self.script else _ASIDES
        fields = [{k: v for k, v in use.fields.items() if k not in asides} for use in self.uses]
        script = self.call.arguments
        if "tools." in script and not self.script:
            return script  # JavaScript may work out arguments that it does not spell
        try:
            return msgspec.json.encode(fields if any(fields) else script, order="sorted").decode()
        except (UnicodeError, RecursionError):
            return script

    @property
    def label(self) -> str:
        """The call in one short line, for a person. It quotes the model."""
        detail = self.script or next(iter(self.paths), "") or self.call.arguments
        line = " ".join(f"{self.call.name}: {detail[: 2 * _LABEL_CHARS]}".split())
        return line if len(line) <= _LABEL_CHARS else f"{line[: _LABEL_CHARS - 1]}…"

    @cached_property
    def output(self) -> str:
        return output_of(self.result) if self.result else ""

    @cached_property
    def lines(self) -> list[str]:
        return lines_of(self.result) if self.result else []

    @cached_property
    def unnumbered(self) -> list[str]:
        return unnumbered(self.output)

    @cached_property
    def signs(self) -> frozenset[Sign]:
        return signs_in(self.result, self.output) if self.result else frozenset()

    @cached_property
    def failed(self) -> bool:
        if not self.signs.isdisjoint((Sign.ERROR, Sign.REFUSAL)):
            return True
        if self.only_looks or self.edits:
            return False  # a file may hold any words
        is_crash = Sign.CRASH in self.signs and self.signs.isdisjoint(_TEST_RESULTS)
        return Sign.TESTS_FAILED in self.signs or (is_crash and Sign.CLEAN_EXIT not in self.signs)

    @property
    def takes_notes(self) -> bool:
        """It only keeps the agent's own list or thoughts."""
        is_task = "task" in self.words and not self.words.isdisjoint(("create", "update", "list"))
        return (is_task and self.call.name.startswith("Task")) or bool(self.words & _NOTES)

    @cached_property
    def only_looks(self) -> bool:
        if self.script:
            return not self.edits and all(map(only_looks, self.commands))
        if "editor" in self.words:
            return not self.edits
        return not self.words.isdisjoint(_READING) and self.words.isdisjoint(CHANGING)

    @property
    def runs_code(self) -> bool:
        """Its command runs a program, and does not just look at files or move them."""
        return not all(map(is_housekeeping, self.commands))

    @cached_property
    def runs_tests(self) -> bool:
        """It calls a test runner, or something whose output is a runner's, as a wrapper's is."""
        if not self.words.isdisjoint(_LISTENERS):
            return not self.signs.isdisjoint(_TEST_RESULTS)
        if self.only_looks or self.takes_notes:
            return False
        if not self.script:
            return not self.words.isdisjoint(("test", "tests", "pytest")) and not self.edits
        if any(map(runs_tests, self.commands)):
            return True
        is_program = not all(c.program == "git" or only_looks(c) for c in self.commands)
        return is_program and not self.signs.isdisjoint(_TEST_RESULTS)


class KnownSteps:
    """The steps of one session's last turn, so that the next need not parse them again."""

    BYTES = 400_000  # about the most that it holds besides the history's own text

    def __init__(self) -> None:
        self._steps: dict[tuple[int, int], Step] = {}

    def __len__(self) -> int:
        return len(self._steps)

    def recall(self, steps: list[Step]) -> list[Step]:
        """The same steps, with each that is as it was replaced by the one already read."""
        known, recalled = self._steps, {}
        for step in steps:
            old = known.get(place := (step.index, step.position), step)
            is_same = old.result == step.result and old.call == step.call
            recalled[place] = old if is_same and old.result_index == step.result_index else step
        self._steps = recalled
        return list(recalled.values())


def _script_of(use: Use) -> str:
    if use.words.isdisjoint(_SHELLS) and not use.words <= _RUNNERS:
        return ""
    fields = use.fields
    if isinstance(commands := fields.get("commands"), list):
        return "\n".join(map(str, commands))
    if isinstance(words := fields.get("command") or fields.get("cmd"), list):
        return shlex.join(map(str, words))
    return use.text("command", "cmd", "script", "input", "code") or ""
