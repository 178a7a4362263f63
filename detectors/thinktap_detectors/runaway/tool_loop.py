"""`tool_loop`: an agent whose calls and results keep coming back.

It reads the request's own history, so it keeps no state. It looks at the last 64 calls at most,
and stops at the first ones that brought something new.
"""

from collections.abc import Sequence

import msgspec

from thinktap_detectors.findings import Channel, Evidence, Finding
from thinktap_detectors.history import Message, ToolCall
from thinktap_detectors.runaway.signal import score_of
from thinktap_detectors.runaway.steps import Step, recent_steps
from thinktap_detectors.settings import Settings

_REACH = 12  # a cycle of ten calls, with room for a stray one
_NEAR_ARGUMENTS = 0.6
_NEAR_RESULTS = 0.85
_NEAR_EDITS = 0.6

# What one step adds to the case for a loop.
_SAME = 1.0
_NEARLY = 0.9
_WAITING = 0.1
_NEW = -1.5
_LOOK = 2.6
_SURE_REPEATS = 7
_MOST_EVIDENCE = 20


class _Repeat(msgspec.Struct, frozen=True):
    weight: float
    original: Step | None = None  # the nearest earlier step that this one repeats


def find_tool_loop(
    messages: Sequence[Message], calls: Sequence[ToolCall], settings: Settings
) -> Finding | None:
    """The loop that `messages` end in, if `calls`, the reply's own, do not leave it."""
    finding = weigh_tool_loop(messages, calls, settings)
    return finding if finding and finding.score >= settings.thresholds.runaway else None


def weigh_tool_loop(
    messages: Sequence[Message], calls: Sequence[ToolCall], settings: Settings
) -> Finding | None:
    """As `find_tool_loop`, however low the score."""
    steps = recent_steps(messages, calls, settings.exempt_tools)
    repeats = _stale_run(steps)
    if not repeats:
        return None
    run = steps[: len(repeats)]
    rounds = _rounds(run, repeats)
    # Going back to a few things once is a review; a loop comes round again.
    strength = min(sum(repeat.weight for repeat in repeats) / _LOOK, rounds / 2)
    exact = next((i for i, r in enumerate(repeats) if r.weight != _SAME), len(repeats))
    # A person who has just stepped in must reach the model.
    user_spoke = not calls and messages[-1].role != "tool"
    sure = exact >= _SURE_REPEATS and _rounds(run[:exact], repeats[:exact]) >= 3
    originals = [repeat.original for repeat in repeats if repeat.original]
    turns = sorted({step.turn for step in run + originals} - {len(messages)})
    return Finding(
        detector="runaway",
        kind="tool_loop",
        score=score_of(strength),
        conclusive=sure and not user_spoke,
        message=f"the last {len(run)} tool calls repeated earlier ones and brought nothing new",
        evidence=[Evidence(Channel.HISTORY, message=turn) for turn in turns[:_MOST_EVIDENCE]],
    )


def _stale_run(steps: list[Step]) -> list[_Repeat]:
    """How each of the newest steps repeats, as far back as makes the strongest case."""
    repeats: list[_Repeat] = []
    total = best = 0.0
    length = 0
    for index, step in enumerate(steps):
        reach = max(_REACH, sum(other.turn == step.turn for other in steps) * 2)
        earlier = [
            other for other in steps[index + 1 : index + 1 + reach] if other.turn < step.turn
        ]
        repeats.append(_repeat_of(step, earlier))
        total += repeats[-1].weight
        if total > best:
            best, length = total, index + 1
        # Whatever is run again after a new edit is a test of that edit.
        is_new_edit = repeats[-1].weight == _NEW and step.edits and not step.failed
        if is_new_edit or total < 0 or total < best + 2 * _NEW or best >= 8 * _LOOK:
            break
    return repeats[:length]


def _repeat_of(step: Step, earlier: list[Step]) -> _Repeat:
    namesakes = [other for other in earlier if other.name == step.name]
    namesakes.sort(key=lambda other: other.arguments != step.arguments)  # the very same call first
    repeat = _Repeat(_NEW)
    for other in namesakes:
        weight = _likeness(step, other)
        if weight > _WAITING:
            cycle = earlier[: earlier.index(other) + 1]
            return _Repeat(_WAITING if any(s.may_repeat for s in cycle) else weight, other)
        if weight > repeat.weight:
            repeat = _Repeat(weight, other)
    return repeat


def _likeness(step: Step, other: Step) -> float:
    unanswered = step.result is None
    if step.arguments == other.arguments:
        if unanswered or step.result == other.result:
            return _SAME
        # An edit made again changes the file again, which is no progress.
        is_stale = step.steady_result == other.steady_result or (
            step.edits and _overlap(step.result_words, other.result_words) >= _NEAR_EDITS
        )
        return _NEARLY if is_stale else _NEW
    # A different call that succeeds is work done, however like the last one it looks.
    is_retry = (
        other.failed
        and (unanswered or step.failed)
        and _overlap(step.argument_words, other.argument_words) >= _NEAR_ARGUMENTS
        and (unanswered or _overlap(step.result_words, other.result_words) >= _NEAR_RESULTS)
    )
    if not is_retry:
        return _NEW
    # Looking up one id after another is a batch, even when none is found.
    changed = step.argument_words ^ other.argument_words
    return _WAITING if changed and all(map(str.isdigit, changed)) and not step.edits else _NEARLY


def _overlap(first: set[str], second: set[str]) -> float:
    shared = len(first & second)
    return shared / (len(first) + len(second) - shared or 1)


def _rounds(run: list[Step], repeats: list[_Repeat]) -> int:
    """How often the most repeated step has come back."""
    depth: dict[Step | None, int] = {}
    for step, repeat in zip(reversed(run), reversed(repeats), strict=True):
        if repeat.weight > 0:
            depth[step] = depth.get(repeat.original, 0) + 1
    return max(depth.values(), default=0)
