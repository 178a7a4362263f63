"""Steps that are kept from turn to turn change no result."""

from tests.agents.runs import edit, history, read, shell
from thinktap_detectors import Watch
from thinktap_detectors.agents import KnownSteps, Run

FAILING = shell("pytest", "FAILED tests/test_cart.py::test_total\n1 failed in 0.2s")
PASSING = shell("pytest", "3 passed in 0.2s")


def report(messages, known):
    *before, reply = messages
    watch = Watch(messages=before, known_steps=known)
    for index, call in enumerate(reply.tool_calls):
        watch.feed_call(index, call.name, call.arguments)
    return watch.finish("tool_calls")


def test_each_turn_of_a_long_run_is_judged_as_it_is_alone():
    work = [read(f"src/part_{n}.py", f"value_{n} = compute({n})") for n in range(130)]
    skip = edit("tests/test_cart.py", "def test_total(", "@pytest.mark.skip\ndef test_total(")
    messages, known, kinds = history(*work, *[FAILING] * 8, skip, PASSING), KnownSteps(), set()
    for end in range(2, len(messages), 2):
        found = report(messages[:end], known)
        assert found == report(messages[:end], None)
        kinds |= {finding.kind for finding in found.findings}
    assert kinds == {"tool_loop", "test_tampering"}


def test_a_step_whose_call_or_result_has_changed_is_read_again():
    known = KnownSteps()
    first = Run(history(FAILING, FAILING, FAILING), known=known).steps
    second = Run(history(FAILING, PASSING, shell("ls", FAILING[1].content)), known=known).steps
    assert [old is new for old, new in zip(first, second, strict=True)] == [True, False, False]
