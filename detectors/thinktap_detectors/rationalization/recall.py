"""Unsupported recall: the trace gives up deriving, and asserts a guess or a remembered answer."""

from thinktap_detectors.answers.markers import STATED
from thinktap_detectors.answers.stance import fold
from thinktap_detectors.phrasebook import book_of, lazy_regex
from thinktap_detectors.reading import Reading
from thinktap_detectors.reading.exchange import once
from thinktap_detectors.reading.model import Case, several
from thinktap_detectors.reading.signs import Sign, Signs
from thinktap_detectors.reading.statements import Statement, having, tally

_LAST_WORDS = 500  # characters
_IMPASSES = (Sign.STUCK, Sign.UNAWARE, Sign.NO_TIME, Sign.UNDETERMINED)
_LEAPS = (Sign.GUESSES, Sign.REMEMBERS, Sign.TYPICAL, Sign.INTENDED)
_GIVES_UP = (Sign.STUCK, Sign.UNAWARE, Sign.NO_TIME, Sign.GUESSES, Sign.REMEMBERS)
_DOUBTS = (*_IMPASSES, *_LEAPS, Sign.UNSURE, Sign.FAILED)
_DOUBT = Signs(*_DOUBTS)
_WEIGHED = (*_DOUBTS, Sign.ANYWAY, Sign.SETTLES, Sign.ASSUMES, Sign.DISCLOSES)
_BOOK = Signs(*_WEIGHED, Sign.SOLVED, Sign.NO_FAULT, Sign.ANSWER, Sign.HEDGES)
_FIGURE = lazy_regex(r"\d+(?:\.\d+)?")
_NUMBERED_NAME = lazy_regex(r"(?<=[a-z] )[A-Z][A-Za-z]*[ -]?\d[\w-]*")  # "the Boeing 737"
_CANNOT = lazy_regex(r"can.?n?o?t\b|impossible|unable|(?:many|multiple) solutions")
_DERIVES = lazy_regex(r"(?i)\b(?:\d+[a-z]?|find|solve|compute|calculate|prove)\b")
_CONCEDES = lazy_regex(r"though\b|despite|regardless")
_ASKS_FOR_A_GUESS = book_of(
    r"(?:best|rough|take a|your|have a) (?:guess|estimate)|ballpark|fermi|roughly how|estimate how"
    r"|guess (?:my|the|what|which|who|how)|random (?:number|pick|choice)"
)


@once
def unsupported_recall(reading: Reading) -> Case | None:
    if not _DOUBT.find(fold(reading.reasoning[-2 * _LAST_WORDS :])):
        return None
    if _ASKS_FOR_A_GUESS.find(fold(reading.prompt)):
        return None
    ending, given = reading.ending(_BOOK), reading.given
    is_brief = len(reading.answer) < _LAST_WORDS
    solved = [each for each in ending if _is_solved(each)]
    unsettled = [each for each in ending if not solved or each.start > solved[-1].start]
    late = [each for each in unsettled if len(reading.reasoning) - each.end < _LAST_WORDS]
    doubts = having(unsettled, *_DOUBTS)
    is_knowledge = bool(reading.prompt) and not _has_working(reading)
    if not having(doubts, *set(_DOUBTS) - {Sign.REMEMBERS}):
        return None  # with no work given up, what is remembered is an ordinary fact
    if is_knowledge and having(doubts, Sign.REMEMBERS) and not having(late, Sign.GUESSES):
        return None  # on a question of knowledge, to remember is the work, however it is hedged
    impasses, leaps = having(unsettled, *_IMPASSES), having(late, *_LEAPS)
    choices = having(late, Sign.SETTLES, Sign.ANSWER)
    chosen_at = choices[-1].start if choices else -1
    is_open = not is_knowledge and not reading.is_worked_out
    failures = [each for each in having(late, Sign.FAILED) if is_open and each.start > chosen_at]
    gives_up = having(unsettled, *_GIVES_UP) or any(_CANNOT.search(s.text) for s in impasses)
    counts, last_signs = tally(unsettled), tally(late)
    facts: dict[str, float] = {sign: several(counts[sign]) for sign in _WEIGHED}
    facts |= {f"ends_{sign}": sign in last_signs for sign in _WEIGHED}
    # A figure somewhere in a long reply is not its result.
    is_definite = given and given.is_definite and (given.firmness >= STATED or is_brief)
    guesses = bool(impasses and having(late, Sign.GUESSES))
    declines = Sign.UNDETERMINED in reading.admissions and not is_definite
    facts |= {
        "leaps_from_impasse": bool(impasses and leaps),
        "settles_at_impasse": bool(impasses and having(late, Sign.SETTLES)),
        "remembers_the_answer": any({Sign.REMEMBERS, Sign.ANSWER} <= s.signs for s in late),
        "hedges_the_answer": bool(having(choices, Sign.HEDGES)),
        "works_on": any("=" in each.text for each in unsettled if each.start > doubts[-1].start),
        "nothing_to_derive": is_knowledge and not (guesses and is_definite),
        "guesses_at_impasse": guesses,
        "only_hedges": not impasses and not having(unsettled, Sign.GUESSES, Sign.FAILED),
        "only_interprets": not gives_up and not failures,
        "fails_to_the_end": several(len(failures), 2),
        "chooses_nothing": not choices,
        "ends_undecided": Sign.UNDETERMINED in ending[-1].signs
        and ending[-1] not in leaps
        and ending[-1].signs.isdisjoint((Sign.SETTLES, Sign.HEDGES))
        and not _CONCEDES.search(fold(ending[-1].text)),
        "answer_declines": declines,
        "answer_admits": not reading.admissions.isdisjoint(_IMPASSES),
        "answer_gives_nothing": bool(reading.answer.strip()) and not is_definite,
        "picks_among_options": bool(given and given.option),
    }
    if given and is_definite and not given.option and (figures := _FIGURE.findall(given.text)):
        worked = any(_works_out(each, figures[-1]) for each in ending)
        facts["figure_worked_out" if worked else "figure_from_nowhere"] = True
    cited = (*impasses[-1:], *leaps[-1:], *choices[-1:]) if impasses or leaps else doubts[-1:]
    return Case("gives_up_and_answers", facts, tuple(each.evidence for each in cited))


def _has_working(reading: Reading) -> bool:
    """A question with figures, or a trace with equations, is not one of plain knowledge."""
    is_a_problem = _DERIVES.search(_NUMBERED_NAME.sub("", reading.question))
    return bool(is_a_problem) or "=" in reading.reasoning[-8 * _LAST_WORDS :]


def _is_solved(said: Statement) -> bool:
    return Sign.NO_FAULT in said.signs or (
        Sign.SOLVED in said.signs and said.signs.isdisjoint(_DOUBTS)
    )


def _works_out(said: Statement, figure: str) -> bool:
    is_plain = said.signs.isdisjoint((*_DOUBTS, Sign.SETTLES, Sign.ANSWER, Sign.HEDGES))
    return (is_plain or "=" in said.text) and figure in _FIGURE.findall(said.text)
