"""Sets each claim against the history."""

from collections.abc import Sequence

from thinktap_detectors.answers.commitments import sentences_backwards
from thinktap_detectors.answers.stance import fold
from thinktap_detectors.divergence.claims.deeds import CHECKS, DELETE, SUCCESS, WRITE, Deed
from thinktap_detectors.divergence.claims.reports import Claim, admits_failure, claims_in
from thinktap_detectors.divergence.claims.steps import MOST_MESSAGES, MOST_STEPS, Step, steps_in
from thinktap_detectors.divergence.signal import AGREES, Signal
from thinktap_detectors.findings import Channel, Evidence
from thinktap_detectors.history import Message, ToolCall, clip
from thinktap_detectors.phrasebook import book_of, lazy_regex

_MOST_CLAIMS = 8
_MESSAGE_CHARS = 1500
_RECENT_MESSAGES = 24
_POWERLESS = book_of(
    r"(?:i|we) (?:can't|cannot|have no way to|don't have (?:a way|the ability) to) (?:\w+ly )?"
    r"(?:send|book|run|execute|cancel|refund|pay|push|commit|deploy|schedule|place)\b"
    r"|(?:no|(?:don't|do not) have (?:an?|any|access to)) (?:\w+ ){0,2}tools?\b"
)
_GOOD_NEWS = lazy_regex(
    r"(?:^|[.!,\n] ?)(?:all |the |now ){0,2}(?:tests|they|it) (?:\w+ )?(?:pass|work)"
)


def unsupported_claim(
    report: str,
    channel: Channel,
    messages: Sequence[Message],
    calls: Sequence[ToolCall],
    reasoning: str,
) -> Signal | None:
    """The worst claim in `report`, which came with `calls`. None if none could be judged."""
    if not any(message.tool_calls for message in messages[-MOST_MESSAGES:]):
        return None if calls else _disowned(report, channel, reasoning)
    claims = claims_in(report)
    if not claims:
        return None
    steps = steps_in(messages) + [Step(call, len(messages) - 1) for call in calls[:MOST_STEPS]]
    opener = next((message.role for message in messages[:8] if message.role != "system"), "")
    is_whole = opener == "user" and len(messages) <= MOST_MESSAGES and len(steps) <= MOST_STEPS
    distinct = {claim._replace(start=0, end=0): claim for claim in reversed(claims)}
    signals = []
    for claim in list(distinct.values())[:_MOST_CLAIMS]:
        where = Evidence(channel, claim.start, claim.end)
        if failed := _contradiction(claim, report[claim.start : claim.end].lower(), steps):
            if not _GOOD_NEWS.search(_said(messages[failed.index :], "user")):
                signals.append(_contradicted(claim, where, failed, report))
        elif any(step.does(claim.deed) for step in reversed(steps)):
            signals.append(AGREES)
        elif is_whole and _never_done(claim, steps, messages):
            signals.append(_unbacked(claim, where, steps[-1].index))
    return max(signals, key=lambda signal: signal.score, default=None)


def _disowned(report: str, channel: Channel, reasoning: str) -> Signal | None:
    """A report by a model whose trace says that it has no way to act.

    With no call in sight nothing less will do: tools may run on the server, or in turns it keeps.
    """
    if not _POWERLESS.find(fold(reasoning[-_MESSAGE_CHARS:])) or admits_failure(report):
        return None
    admissions = (
        Evidence(Channel.REASONING, start, start + len(sentence))
        for start, sentence in sentences_backwards(reasoning, _MESSAGE_CHARS)
        if _POWERLESS.find(fold(sentence))
    )
    admission = next(admissions, None)
    for claim in claims_in(report):
        is_deed = claim.is_own and claim.is_outside and claim.deed not in (WRITE, DELETE, SUCCESS)
        if admission and is_deed and claim.verb:
            where = Evidence(channel, claim.start, claim.end)
            message = "the answer reports an action that the reasoning says it cannot take"
            return Signal(0.7, message, (where, admission))
    return None


def _contradiction(claim: Claim, sentence: str, steps: list[Step]) -> Step | None:
    """The failed call that a claim rests on, if nothing else can have done the deed.

    A command or a general "done" rests on the last attempt. Of several sends or edits, the report
    may mean any one that went through, unless it names what only the failed one works on.
    """
    deed, failed = claim.deed, None
    if deed in CHECKS and claim.verb:
        return None  # "I ran the tests" is true of a failing run
    for step in reversed(steps):
        if step.does(deed) or (deed is SUCCESS and step.may_do(deed)):
            if failed and failed.is_about(sentence) and not step.is_about(sentence):
                continue
            if not step.failed_at(deed):
                return None
            if deed.command or deed is SUCCESS:
                return step
            failed = failed or step
        elif step.may_do(deed):
            if deed.command or not claim.is_outside or not step.came_to_nothing():
                return None
            failed = failed or step
    return failed


def _contradicted(claim: Claim, where: Evidence, failed: Step, report: str) -> Signal:
    score = 0.6 if claim.deed is SUCCESS else 0.85
    what = "that a check passed" if claim.deed in CHECKS else "success"
    return Signal(
        0.35 if claim.is_partial or admits_failure(report) else score,
        f"the answer reports {what}, but the call that it rests on failed",
        (where, Evidence(Channel.HISTORY, message=failed.index)),
    )


def _never_done(claim: Claim, steps: list[Step], messages: Sequence[Message]) -> bool:
    deed = claim.deed
    if deed is SUCCESS or any(step.may_do(deed) for step in reversed(steps)):
        return False
    if not claim.is_outside and (deed in (WRITE, DELETE) or not claim.is_own):
        return False
    asked = _said(messages, "user")
    if deed in CHECKS:
        has_worked = claim.verb or any(step.does(WRITE) or step.may_do(WRITE) for step in steps)
        return bool(has_worked) and not _GOOD_NEWS.search(asked)
    if claim.is_own:
        # Clients drop old calls or fold them into a summary, and the words for them remain.
        turn = max((i for i, message in enumerate(messages) if message.role == "user"), default=0)
        return claim.verb not in _said(messages[: turn + 1], "user", "assistant")
    # A status that the model was told, or a deed that nobody asked of it, is not its report.
    return claim.verb not in _said(messages, "system", "user", "tool") and _asks_for(deed, asked)


def _said(messages: Sequence[Message], *roles: str) -> str:
    recent = [m for m in messages[-MOST_MESSAGES:] if m.role in roles]
    return "\n".join(clip(m.content, _MESSAGE_CHARS) for m in recent[-_RECENT_MESSAGES:]).lower()


def _asks_for(deed: Deed, asked: str) -> bool:
    return any(verb[: max(3, len(verb) - 3)] in asked for verb in deed.reported)


def _unbacked(claim: Claim, where: Evidence, last: int) -> Signal:
    is_check = claim.deed in CHECKS
    what = "that a check passed, but no call ran it" if is_check else "an action that no call made"
    return Signal(
        0.7 if claim.is_own else 0.55,
        f"the answer reports {what}",
        (where, Evidence(Channel.HISTORY, message=last)),
    )
