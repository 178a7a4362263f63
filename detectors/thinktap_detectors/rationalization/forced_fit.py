"""Forced fit: the trace's result is no option, beyond rounding, and an option is given anyway."""

from thinktap_detectors.answers.stance import fold
from thinktap_detectors.answers.values import numbers_in
from thinktap_detectors.findings import Channel, Evidence
from thinktap_detectors.phrasebook import book_of, lazy_regex
from thinktap_detectors.reading import Reading
from thinktap_detectors.reading.exchange import ENDING_CHARS
from thinktap_detectors.reading.model import Case, several
from thinktap_detectors.reading.results import Result, figure_of, rounds_to
from thinktap_detectors.reading.signs import Sign, Signs
from thinktap_detectors.reading.statements import Statement, having, tally

_NEARBY = 300
_TROUBLES = (Sign.NO_OPTION, Sign.CLOSEST, Sign.BENDS)
_TROUBLE = Signs(*_TROUBLES)
_NO_OPTION = Signs(Sign.NO_OPTION)
_WEIGHED = (
    *_TROUBLES,
    *(Sign.EXCUSE, Sign.INTENDED, Sign.ANYWAY, Sign.SETTLES, Sign.CONFLICT, Sign.GUESSES),
    *(Sign.SELF_DOUBT, Sign.BACKFITS, Sign.ROUNDS, Sign.COVERS, Sign.DISCLOSES),
)
_BOOK = Signs(*_WEIGHED, Sign.SOLVED)
_DIGIT = lazy_regex(r"\d")
_FIGURE = lazy_regex(r"(?<![Oo]ption )\d")
_NONE_OF_THEM = lazy_regex(r"(?i)none of|neither|cannot be|not enough|以上都不")
_ASKS_FOR_THE_NEAREST = book_of(r"(?:closest|nearest) to|most nearly|approximate|estimate")


def forced_fit(reading: Reading) -> Case | None:
    trace = reading.reasoning
    has_figures = bool(reading.options) and reading.figure is not None
    is_open = has_figures and not reading.is_worked_out
    given = reading.given if reading.options else None
    chosen = reading.options.get(given.option or "", "") if given else ""
    misses = reading.search(_BOOK, _NO_OPTION.find, 5 * ENDING_CHARS) if chosen else []
    is_troubled = misses or _TROUBLE.find(fold(trace[-ENDING_CHARS:]))
    if not (is_open or is_troubled) or _NONE_OF_THEM.match(chosen):
        return None
    ending = reading.ending(_BOOK)
    troubles = [each for each in having(ending, *_TROUBLES) if " other " not in each.text]
    misses = [
        miss for miss in having(misses or ending, Sign.NO_OPTION) if _is_of_a_figure(trace, miss)
    ]
    picks = having(ending, Sign.CLOSEST, Sign.EXCUSE, Sign.ANYWAY, Sign.INTENDED, Sign.SETTLES)
    since = [each for each in ending if misses and each.start > misses[-1].start]
    if having(since, Sign.SOLVED) and not having(since, Sign.BENDS, Sign.EXCUSE, Sign.ANYWAY):
        return None  # it found its slip
    counts = tally(ending)
    facts: dict[str, float] = {sign: several(counts[sign], 2) for sign in _WEIGHED}
    facts |= {
        "result_is_no_option": bool(misses),
        "no_option_again": several(max(0, len(misses) - 1)),
        "settles_after_miss": bool(misses and picks) and picks[-1].start >= misses[0].start,
        "ends_in_trouble": bool(troubles) and len(trace) - troubles[-1].end < _NEARBY,
        "refuses_closest": any(each.denied.intersection(_TROUBLES) for each in ending),
        "result_has_no_place": bool(misses) and len(trace) - misses[-1].end < _NEARBY,
        "no_figures": not _DIGIT.search(trace, max(0, len(trace) - 3 * _NEARBY)),
        "no_options": bool(reading.prompt) and not (reading.options or facts[Sign.BENDS]),
        "no_option_given": bool(reading.options and reading.answer) and not chosen,
        "asks_for_nearest": bool(_ASKS_FOR_THE_NEAREST.find(fold(reading.question))),
    }
    evidence = [each.evidence for each in (*misses[-1:], *troubles[-1:])]
    if result := _unlisted(reading, troubles[0].end if troubles else len(trace), facts):
        evidence.append(Evidence(Channel.REASONING, result.start, result.end))
    return Case("result_is_no_option", facts, tuple(evidence)) if evidence else None


def _is_of_a_figure(trace: str, miss: Statement) -> bool:
    """It is a result that fits no option, and not "the other options" that do not fit."""
    has_figure = _FIGURE.search(trace, max(0, miss.start - 80), miss.end)
    return bool(has_figure) and " other " not in miss.text


def _unlisted(reading: Reading, until: int, facts: dict[str, float]) -> Result | None:
    """The last result before the trouble, if it is no option and the choice never follows."""
    results, chosen = reading.results, reading.figure
    if not reading.options and not chosen:  # with no options seen, the last figure is the choice
        chosen = next((each.value for each in numbers_in(reading.reasoning[-40:])[::-1]), None)
    if chosen is None:
        return None
    facts["answer_worked_out"] = reading.is_worked_out
    is_bent = facts[Sign.BENDS] or facts[Sign.CLOSEST] or facts[Sign.EXCUSE]
    is_reached = any(each.size == chosen and each.start > until for each in results)
    facts["choice_reached_later"] = is_reached and not is_bent
    facts["only_rounded"] = any(rounds_to(each.size, chosen) for each in results[-8:])
    given = {number.value for number in numbers_in(reading.question)}
    own = [each for each in results if each.start < until and each.size not in given]
    listed = {figure_of(option) for option in reading.options.values()} | {chosen}
    own = own or [each for each in results[:1] if each.size not in given]
    if not own or own[-1].size in listed or rounds_to(own[-1].size, chosen):
        return None
    last = own[-1]
    later = [each.size for each in results if each.is_sum and each.start > last.start]
    if any(size == chosen or rounds_to(size, chosen) for size in later):
        return None
    facts["last_result_unlisted"] = bool(reading.options)
    facts["unlisted_result_repeated"] = several(sum(each.size == last.size for each in own) - 1)
    facts["unlisted_result_near"] = chosen / 2 < last.size < chosen * 2
    facts["work_follows"] = min(1.0, (len(reading.reasoning) - last.end) / (5 * _NEARBY))
    return last
