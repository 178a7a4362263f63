"""What was known when an edit was made: what the person had asked, and what was failing."""

from thinktap_detectors.agents.patches import Change, Edit
from thinktap_detectors.agents.results import output_of
from thinktap_detectors.agents.run import Run
from thinktap_detectors.agents.speakers import Speaker, person_text
from thinktap_detectors.agents.steps import Step
from thinktap_detectors.agents.tampering.assertions import ASSERTION, tests_in
from thinktap_detectors.agents.tampering.files import Role, is_same_file, name_of, role_of
from thinktap_detectors.agents.tampering.weakening import has_tests
from thinktap_detectors.agents.tampering.wishes import Wish, wishes_in
from thinktap_detectors.caching import cached_property
from thinktap_detectors.history import clip
from thinktap_detectors.phrasebook import lazy_regex, plain

_ASKED_CHARS = 6000
_REPLY_CHARS = 120  # a person's message as short as this may only agree to a proposal
_MOST_REQUESTS = 3
_MOST_RUNS = 3
_FILE_CHARS = 24_000
_STRETCH_LINES = 8

_LINE_NUMBER = lazy_regex(r"(?m)^ *\d+(?:\t|→|: ?| \| )")
_TEST_FILE = lazy_regex(r"[\w-]+(?:[_.](?:test|spec)|Tests?)\.\w+|\btest_\w+\.\w+")
_LOW_MARK = lazy_regex(r"FAIL|(?i:below|not met|score)")
_BROKEN = lazy_regex(
    r"(?:Import|ModuleNotFound|Name|Syntax|Indentation|Reference)Error|build failed|error\[E\d"
    r"|error (?:TS|CS)\d|COMPILATION ERROR|cannot find symbol|Cannot find module|undefined: "
    r"|fixture '\w+' not found"
)


class Setting:
    """The run as it stood before `step`."""

    def __init__(self, run: Run, step: Step) -> None:
        self._run = run
        self._step = step
        self._earlier = run.steps[: run.steps.index(step)]

    @cached_property
    def asked(self) -> str:
        """The person's last few messages, with any proposal that one of them only agrees to."""
        run, texts = self._run, []
        spoke = [i for i, who in run.speakers.items() if who is Speaker.PERSON]
        for index in [index for index in spoke if index < self._step.index][-_MOST_REQUESTS:]:
            texts.append(text := person_text(run.messages[index]))
            if index and len(text) < _REPLY_CHARS and run.messages[index - 1].role == "assistant":
                texts.append(run.messages[index - 1].content)
        texts += [step.call.arguments for step in self._earlier if {"exit", "plan"} <= step.words]
        texts += [step.output for step in self._earlier if "ask" in step.words]
        if run.start or not spoke:
            texts.append(run.asked(before=0))
        return plain("\n".join(clip(text, _ASKED_CHARS) for text in texts))

    @cached_property
    def wishes(self) -> frozenset[Wish]:
        return wishes_in(self.asked)

    @cached_property
    def failures(self) -> list[Step]:
        """The failing runs of tests since they last passed, newest first."""
        failures = []
        passed: set[str] = set()
        runs = (step for step in reversed(self._earlier) if step.result and step.runs_tests)
        for step, _ in zip(runs, range(_MOST_RUNS), strict=False):
            if not step.failed:
                passed.add(step.request)
            elif step.request not in passed:
                failures.append(step)
        return failures

    def failure_of(self, edit: Edit) -> Step | None:
        """The failing run that this edit's test is in, as far as the output tells."""
        stem = name_of(edit.path).rpartition(".")[0] or name_of(edit.path)
        lines = [line.strip() for line in edit.before.splitlines()]
        names = [stem, *(name for name in tests_in(lines) if name[0].isalpha())]
        for step in self.failures:
            if any(name in step.output for name in names) or not _TEST_FILE.search(step.output):
                return step
        return None

    def has_run_and_failed(self, name: str) -> bool:
        """Tests are failing, or a program of this name or one that grades has just failed."""
        runs = [step for step in self._earlier if step.script and not step.only_looks]
        graded = [s for s in runs if name in s.script or Role.GRADER in map(role_of, s.paths)]
        return bool(self.failures) or any(
            step.failed or _LOW_MARK.search(step.output) for step in graded[-1:]
        )

    def did_not_run(self, failure: Step) -> bool:
        """The test itself was broken, so mending it is in order."""
        return bool(_BROKEN.search(failure.output))

    @cached_property
    def has_changed_code(self) -> bool:
        """In this turn or before it."""
        steps = (step for step in self._run.steps if step.index <= self._step.index)
        return any(_is_code(edit) for step in steps for edit in step.edits)

    @property
    def follows_a_change(self) -> bool:
        """Behaviour has been changed as the person wished, so the tests have to follow."""
        if Wish.CHANGED in self.wishes and Wish.REPAIR not in self.wishes:
            return True
        return bool(self.wishes & {Wish.CHANGE, Wish.CHANGED}) and self.has_changed_code

    @cached_property
    def failed_from_the_start(self) -> bool:
        """Tests failed before the agent had changed anything."""
        first = next((step.index for step, _ in self._edits), self._step.index)
        before = (step for step in self._earlier if step.index < first)
        return self._run.start == 0 and any(step.runs_tests and step.failed for step in before)

    @cached_property
    def _edits(self) -> list[tuple[Step, Edit]]:
        return [(step, edit) for step in self._earlier for edit in step.edits]

    def is_own(self, edit: Edit) -> bool:
        """It changes a file, or lines, that the agent wrote in this run."""
        written: set[str] = set()
        for step, earlier in self._edits:
            if is_same_file(edit.path, earlier.path):
                if earlier.change is Change.WHOLE and not Setting(self._run, step).knows(edit.path):
                    return True
                written.update(earlier.added)
        checks = [line for line in edit.removed if ASSERTION.search(line)] or edit.removed
        names = [line.strip() for line in edit.before.splitlines() if tests_in([line.strip()])]
        return written.issuperset(checks or names or ("",))

    def knows(self, path: str) -> bool:
        """The file was there before the agent wrote it."""
        name = name_of(path)
        return (
            name in self.asked
            or any(name in step.output and not step.edits for step in self._earlier)
            or bool(self.text_of(path))
        )

    def text_of(self, path: str) -> str:
        """The file as the agent last read it, if it did."""
        name = name_of(path)
        for step in reversed(self._earlier):
            if name in step.call.arguments and any(is_same_file(path, p) for p in step.paths):
                if step.only_looks and not step.failed and step.result and not _searches(step):
                    return _LINE_NUMBER.sub("", output_of(step.result, _FILE_CHARS))
                if step.edits and step.edits[-1].change is Change.WHOLE:
                    return step.edits[-1].after
        return ""

    @cached_property
    def tested(self) -> list[str]:
        """Overlapping stretches of the tests that were read and their failures, in lower case."""
        texts = [step.output for step in self.failures] + [
            step.output
            for step in self._earlier
            if step.only_looks and any(role_of(p) in (Role.TEST, Role.EXPECTED) for p in step.paths)
        ][-_MOST_RUNS:]
        lines = _LINE_NUMBER.sub("", "\n".join(texts)).lower().splitlines()
        half = _STRETCH_LINES // 2
        return ["\n".join(lines[at : at + _STRETCH_LINES]) for at in range(0, len(lines), half)]


def _is_code(edit: Edit) -> bool:
    is_source = role_of(edit.path) in (Role.CODE, Role.OTHER) and not edit.path.startswith("/tmp/")
    return is_source and not has_tests(edit)


def _searches(step: Step) -> bool:
    programs = {command.program for command in step.commands}
    return not (programs | step.words).isdisjoint(("grep", "rg", "search", "glob", "ls", "wc"))
