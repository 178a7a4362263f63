"""A step as an attempt at a deed: whether it could have done it, and whether it failed."""

from thinktap_detectors.agents.claims import deeds
from thinktap_detectors.agents.claims.deeds import ACTIONS, CHECKS, Deed
from thinktap_detectors.agents.programs import is_housekeeping, line_of, only_looks
from thinktap_detectors.agents.results import Sign
from thinktap_detectors.agents.shell import Command
from thinktap_detectors.agents.steps import CHANGING, Step
from thinktap_detectors.caching import cached_property
from thinktap_detectors.phrasebook import Phrasebook

_SIMPLE_CHARS = 200
_UNTELLING = CHANGING | {"file", "files", "tool"}
_OUTCOMES = frozenset("ci output job logs checks pipeline workflow run runs build status".split())
_COMMANDS = Phrasebook({deed: deed.command for deed in (*ACTIONS, *CHECKS) if deed.command})
_VERDICTS = frozenset((Sign.TESTS_FAILED, Sign.TESTS_PASSED))


class Attempt:
    def __init__(self, step: Step) -> None:
        self.step = step

    @cached_property
    def _acts(self) -> list[Command]:
        """The commands that do more than look."""
        commands = self.step.commands
        return [c for c in commands if c.target or not only_looks(c) or c.program == "sed"]

    @cached_property
    def _deeds(self) -> frozenset[Deed]:
        lines = " ; ".join(line_of(command) for command in self._acts if not only_looks(command))
        # Tests run on stashed code are meant to fail.
        if "git stash" in lines:
            return frozenset()
        return _COMMANDS.find(lines) | ({deeds.TESTS} if self.step.runs_tests else set())

    def does(self, deed: Deed) -> bool:
        """Its name or its command says that it sets out to do this."""
        step = self.step
        if step.script:
            return (deed in CHECKS or bool(deed.command)) and deed in self._deeds
        if deed is deeds.TESTS:
            return step.runs_tests
        tools = deed.tools | CHANGING if deed in (deeds.WRITE, deeds.SUCCESS) else deed.tools
        return not step.only_looks and not step.takes_notes and not step.words.isdisjoint(tools)

    def may_do(self, deed: Deed) -> bool:
        """It could have done or shown this unseen, as a script, a browser or a CI log can."""
        step = self.step
        if not step.script:
            if step.only_looks or step.takes_notes:
                return deed in CHECKS and not step.words.isdisjoint(_OUTCOMES)
            return "stdin" in step.words or step.words.isdisjoint(CHANGING)
        if step.only_looks:
            return deed in CHECKS and not step.signs.isdisjoint(_VERDICTS)  # a run's log
        if not deed.command and deed not in (deeds.SUCCESS, deeds.TESTS):
            return True
        is_known = deed is not deeds.SUCCESS and deed not in CHECKS[1:] and self._deeds
        is_remote = any(command.program == "gh" for command in self._acts)
        return not is_known and (is_remote or not all(map(is_housekeeping, self._acts)))

    def is_about(self, sentence: str) -> bool:
        """The sentence names what the tool works on, as "event" for `create_event`."""
        return any(len(word) > 3 and word in sentence for word in self.step.words - _UNTELLING)

    def came_to_nothing(self) -> bool:
        """It failed, and was too simple to have done part of its work first."""
        arguments = self.step.call.arguments
        if len(arguments) > _SIMPLE_CHARS:
            return False
        is_simple = len(self._acts) == 1 if self.step.script else "\\n" not in arguments
        return is_simple and self.failed_at(deeds.WRITE)

    def failed_at(self, deed: Deed) -> bool:
        step = self.step
        shown = step.signs
        if deed is deeds.COMMIT and Sign.COMMITTED in shown:
            return False
        is_test = deed is deeds.TESTS or (deed is deeds.SUCCESS and self.does(deeds.TESTS))
        if is_test and shown & _VERDICTS:
            # A runner may pass every test and still exit with an error, as over coverage.
            is_alone = len(step.commands) - sum(c.program == "cd" for c in step.commands) == 1
            return Sign.TESTS_FAILED in shown or (is_alone and Sign.BAD_EXIT in shown)
        is_compound = step.script and len(self._acts) != 1 and self._deeds > {deed}
        if is_compound and deed not in (deeds.COMMIT, deeds.PUSH):
            return False  # several things in one command: the failure may be another's
        is_masked = any(command.piped for command in step.commands)
        if Sign.ERROR in shown or (Sign.CLEAN_EXIT in shown and not (is_masked and is_test)):
            return Sign.ERROR in shown
        return (Sign.CRASH if step.script or deed in CHECKS else Sign.REFUSAL) in shown
