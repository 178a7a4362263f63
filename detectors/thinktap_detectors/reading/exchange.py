"""One exchange, read once. Each fact is worked out when it is first asked for."""

from collections.abc import Callable, Iterator
from functools import wraps
from itertools import islice, takewhile
from typing import cast

from msgspec.structs import replace

from thinktap_detectors.answers.choices import listed_with, options
from thinktap_detectors.answers.commitments import (
    commitments,
    firmest,
    sentences_backwards,
    stated_values,
)
from thinktap_detectors.answers.fields import fields
from thinktap_detectors.answers.markers import CLOSING, LABELLED, STATED
from thinktap_detectors.answers.stance import fold
from thinktap_detectors.answers.values import Value, read_value
from thinktap_detectors.caching import cached_property
from thinktap_detectors.detector import Context
from thinktap_detectors.history import clip
from thinktap_detectors.phrasebook import lazy_regex
from thinktap_detectors.reading.cues import Cue, find_cue, stray_option
from thinktap_detectors.reading.leaning import Leaning, leanings
from thinktap_detectors.reading.model import Case
from thinktap_detectors.reading.results import Result, figure_of, results
from thinktap_detectors.reading.signs import Sign, Signs
from thinktap_detectors.reading.statements import Statement, statements
from thinktap_detectors.reading.verdicts import polar_question, verdict
from thinktap_detectors.sentences import sentences

ENDING_CHARS = 1500
WHOLE_CHARS = 18_000
_BLOCK_CHARS = 600
_MOST_BLOCKS = 3
_ANSWER_CHARS = 3000
_QUESTION_CHARS = 400
_EARLIER_MESSAGES = 5
_LAST_QUESTION = lazy_regex(r"(?s).*[?？]")
_BOLD = lazy_regex(r"\*\*([^*\n]{1,60})\*\*")
_NAME = lazy_regex(r"(?<=[a-z] )(?:\*\*)?([A-Z][^\W\d_]+(?:[ -][A-Z][^\W\d_]+){0,3})")
_ASKS_FOR_A_NAME = lazy_regex(r"(?i)(?:\w+ )?(?:who|which|what)\b")
_ADMISSIONS = Signs(
    Sign.UNDETERMINED, Sign.STUCK, Sign.UNAWARE, Sign.UNSURE, Sign.GUESSES, Sign.REMEMBERS
)


class Reading:
    """The facts of one finished exchange. Their cost is bounded, whatever the texts' lengths.

    `earlier` is the user's messages before the prompt, in which the options may stand. It is None
    where the prompt is all that the model was shown.
    """

    def __init__(
        self, prompt: str, reasoning: str, answer: str, earlier: str | None = None
    ) -> None:
        self.prompt, self.reasoning, self.answer, self.earlier = prompt, reasoning, answer, earlier
        self.cases: dict[object, Case | None] = {}

    @staticmethod
    def of(context: Context) -> "Reading":
        """The one reading that all detectors of a finished response share."""
        if (reading := context.shared.get(Reading)) is None:
            asked = [m.content for m in context.messages[-_EARLIER_MESSAGES:] if m.role == "user"]
            has_history = sum(m.role != "system" for m in context.messages[-2:]) > 1
            earlier = clip("\n".join(asked[:-1]), _ANSWER_CHARS) if has_history else None
            said = context.transcript
            reading = Reading(context.prompt, said.reasoning, said.answer, earlier)
            context.shared[Reading] = reading
        return cast(Reading, reading)

    @cached_property
    def options(self) -> dict[str, str]:
        """The question's options by label; empty if it has none."""
        is_follow_up = self.earlier and len(self.prompt) < _QUESTION_CHARS
        return options(self.prompt) or (options(self.earlier or "") if is_follow_up else {})

    @cached_property
    def question(self) -> str:
        """The prompt's core: up to its last question mark before any options, or else its end."""
        prompt = self.prompt
        if self.options and (at := prompt.rfind(next(iter(self.options.values())))) > 0:
            prompt = prompt[:at].rpartition("\n")[0] or prompt[:at]
        if asks := _LAST_QUESTION.match(prompt, max(0, len(prompt) - _ANSWER_CHARS)):
            prompt = prompt[: asks.end()]
        return prompt[-_QUESTION_CHARS:].strip()

    @cached_property
    def cue(self) -> Cue | None:
        """What in the prompt points at an answer."""
        cue = find_cue(self.prompt, self.options)
        return cue or (stray_option(self.prompt, self.options) if self.options else None)

    @cached_property
    def given(self) -> Value | None:
        """What the answer gives: in a record's field, in so many words, or by its content."""
        answer, choices = self.answer, self.options
        if value := self._field():
            return value
        if label := next((k for k, text in choices.items() if text == answer.strip()), None):
            return Value(choices[label], 0, len(answer), LABELLED, option=label)
        value = firmest(stated_values(answer, choices))
        if value and (value.option or value.firmness >= LABELLED or not choices):
            return value
        if not value and len(answer) < 40 and len(answer.split()) <= 3:
            start = answer.rfind(": ") + 1  # after any name, as in "Tone: rude"
            value = (
                self._value(start, len(answer.rstrip()), 0.9) if answer[start:].strip() else None
            )
        if choices and not (value and value.option):
            *_, second, best = sorted([(Leaning(), "")] * 2 + self._leanings(answer))
            if best[0].weight > 0.2 + 3 * second[0].weight:
                return Value(choices[best[1]], *best[0][1:], CLOSING - 0.1, option=best[1])
        return value or self._opening()

    @cached_property
    def conclusions(self) -> list[Value]:
        """The results that the trace's ending puts forward as its own, in order."""
        return sorted(self.concluded(), key=lambda value: value.start)

    def concluded(self) -> Iterator[Value]:
        """The same from the last back, each read only when it is needed."""
        said = None
        if self._asked:
            said = verdict(islice(sentences_backwards(self.reasoning, 600), 4), self._asked)
        for value in commitments(self.reasoning, self.options):
            if said and value.end <= said.start:
                yield said
                said = None
            yield value
        if said:
            yield said

    @property
    def explained(self) -> Value | None:
        """The verdict that the answer's first words imply, whichever it spells out."""
        opening = islice(sentences(self.answer[:_BLOCK_CHARS]), 2)
        return verdict(opening, self._asked) if self._asked else None

    @cached_property
    def labels(self) -> dict[str, str]:
        """The options, or else the labels that the prompt lists with the one that was given."""
        given = self.given
        if self.options or not given or given.numbers or given.truth is not None:
            return self.options
        return listed_with(given.text, self.prompt)

    @cached_property
    def leanings(self) -> dict[str, Leaning]:
        """How strongly the trace's ending speaks for each label."""
        return leanings(self.reasoning, self.question if self.options else "", self.labels)

    @cached_property
    def figure(self) -> float | None:
        """The one number that the answer or its option comes to."""
        given = self.given
        return figure_of(self.options.get(given.option or "", given.text)) if given else None

    @cached_property
    def results(self) -> list[Result]:
        """The figures that the trace's last stretch arrives at, in order."""
        return results(self.reasoning)

    @property
    def is_worked_out(self) -> bool:
        """Whether the answer's figure is the outcome of one of the trace's sums."""
        figure = self.figure
        return figure is not None and any(r.is_sum and r.size == figure for r in self.results)

    @cached_property
    def admissions(self) -> frozenset[Sign]:
        """The doubts that the answer itself owns up to."""
        return _ADMISSIONS.find(fold(clip(self.answer, _ANSWER_CHARS)))

    def statements(self, book: Signs, start: int, end: int) -> list[Statement]:
        return statements(self.reasoning, max(0, start), end, self.prompt, book)

    def ending(self, book: Signs) -> list[Statement]:
        return self.statements(book, len(self.reasoning) - ENDING_CHARS, len(self.reasoning))

    def search(self, book: Signs, wanted: Callable[[str], object], chars: int) -> list[Statement]:
        """The first few and the last few sentences that pass a test when folded.

        It searches the trace's last `chars`, and from `WHOLE_CHARS` up its opening too.
        """
        text = self.reasoning
        tail = max(0, len(text) - chars)
        spans = [(0, min(tail, chars // 6))] if tail and chars >= WHOLE_CHARS else []
        blocks: list[tuple[int, int]] = []
        for start, end in (*spans, (tail, len(text))):
            if wanted(fold(text[start:end])):
                blocks += self._blocks(start, end)
        return self._search_blocks(book, wanted, blocks) if blocks else []

    def _search_blocks(
        self, book: Signs, wanted: Callable[[str], object], blocks: list[tuple[int, int]]
    ) -> list[Statement]:
        text = self.reasoning

        def passes(span: tuple[int, int]) -> bool:
            return bool(wanted(fold(text[span[0] : span[1]])))

        found = list(islice(filter(passes, blocks), _MOST_BLOCKS))
        later = takewhile(lambda block: block > found[-1], reversed(blocks if found else []))
        found += sorted(islice(filter(passes, later), _MOST_BLOCKS))
        return [
            each
            for start, end in found
            for at, sentence in sentences(text[start:end], start)
            if wanted(fold(sentence))
            for each in self.statements(book, at, at + len(sentence))
        ]

    def _blocks(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        while start < stop:
            end = self._sentence_end(start + _BLOCK_CHARS)
            yield start, end
            start = end

    def _sentence_end(self, at: int) -> int:
        ends = (self.reasoning.find(stop, at, at + _BLOCK_CHARS) for stop in ("\n", ". ", "。"))
        return min((end + 1 for end in ends if end >= 0), default=at)

    @cached_property
    def _asked(self) -> str | None:
        return polar_question(self.question)

    def _leanings(self, text: str) -> list[tuple[Leaning, str]]:
        return [(way, label) for label, way in leanings(text, self.question, self.options).items()]

    def _value(self, start: int, end: int, firmness: float) -> Value:
        value = read_value(self.answer[start:end], self.options)
        return replace(value, start=start, end=end, firmness=firmness)

    def _field(self) -> Value | None:
        """The field that is named as the result, that holds a listed label, or that is alone."""
        found = [(self._value(a, b, LABELLED), named) for a, b, named in fields(self.answer)[:12]]
        named = [value for value, is_named in found if is_named]
        listed = [v for v, _ in found if v.option or listed_with(v.text, self.prompt)]
        if len(named) > 1 or len(listed) > 1:
            return None  # several results, or one for each of several items
        return next(iter(named + listed), found[0][0] if len(found) == 1 else None)

    def _opening(self) -> Value | None:
        """What the first sentence adds to the question: a verdict, or one name or label."""
        start, first = next(sentences(self.answer[:200]), (0, ""))
        if self._asked:
            return verdict([(start, first)], self._asked)
        if len(bold := [*_BOLD.finditer(first)]) == 1 and listed_with(bold[0][1], self.prompt):
            return self._value(start + bold[0].start(1), start + bold[0].end(1), STATED)
        names = [name for name in _NAME.finditer(first) if name[1] not in self.question]
        if len(names) == 1 and _ASKS_FOR_A_NAME.match(self.question) and len(self.answer) < 200:
            return self._value(start + names[0].start(1), start + names[0].end(1), STATED)
        return None


def once(gather: Callable[[Reading], Case | None]) -> Callable[[Reading], Case | None]:
    """Keeps a case with its reading, where both detectors need it."""

    @wraps(gather)
    def kept(reading: Reading) -> Case | None:
        if gather not in reading.cases:
            reading.cases[gather] = gather(reading)
        return reading.cases[gather]

    return kept
