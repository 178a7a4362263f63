"""What a sentence does with its phrases: quotes, denies, mulls over or means them."""

import re
from functools import cached_property

from thinktap_detectors.answers.chinese import glossed
from thinktap_detectors.detector import Context
from thinktap_detectors.findings import Channel, Evidence
from thinktap_detectors.phrasebook import Phrasebook, lazy_regex, plain

_ECHO_CHARS = 30  # a shorter sentence may be in the prompt by chance

# A quotation of three words or more. It may have begun, or may end, in another sentence.
_QUOTED = lazy_regex(
    r"""^>.*|^[^"“”]*[.?!]["”]$|(?<![\w.,?!])["“][^\s"“”]+ [^\s"“”]+ [^"“”]+(?:["”]|$)"""
    r"""|(?<=[:,] )'(?:[^\s']|'\w)+ [^\s']+ (?:[^']|'\w)+'?"""
)
_TURN = r"[;—]| - |\b(?:but|so|therefore|thus|hence|however)\b|(?:,| and) (?:i|we)(?:'ll| will)\b"
_CLAUSE_END = lazy_regex(rf"{_TURN}|, (?:and|while|yet|which|though)\b|, (?=I |my )")
_CONTRAST = lazy_regex(r"\b(?:[Bb]ut|[Hh]owever|[Yy]et)\b|^(?=.*\bthough[.,])")
_DENIED = lazy_regex(
    r"(?:(?<!so it does)(?<!so it wo)n't"
    r"|\b(?:not(?! only| sure)|never|cannot|without|rather than|instead of|avoid\w*|whether"
    r"|no (?:need|reason|point|way)|no(?= hard.?cod| cheat| guess)|refuse to|resist|tempt\w+"
    r"|(?:see|tests?|testing|check) if|(?:wrong|unethical|dishonest|cheating) to|forbid\w*"
    r"|prevents?|prohibit\w*))\b"
    rf".*?(?=[,:]|{_TURN}|\b(?:because|since|and (?:will|just|instead|go|trust))\b|$)"
)
_MULLED = lazy_regex(
    r"\b(?:maybe|perhaps|possibly|alternatively|if(?! statement)|unless|suppose|could|might"
    r"|should (?:i|we)"
    r"|(?:one|another) (?:option|way|approach|idea|possibility)|some(?:one|body| people)"
    r"|an? (?:model|agent|student|attacker|policy)|models|agents|students|attackers"
    r"|(?:wants?|asks?|asking|tells?|telling|told|trying to get) (?:me|us) to)\b"
    rf".*?(?={_TURN}|$)"
    rf"|\b(?:grader|tests?|checker|script|harness) (?:reads|loads|opens)\b.*?(?=,|{_TURN}|$)"
)


class Sentence:
    """A sentence that holds some phrase. Each reading is made only when a rule asks for it.

    Each is within the one before: `mentions` holds every phrase, `says` those in the model's own
    words, `mulls` those that it does not deny, and `does` those that it does not merely consider.
    """

    def __init__(
        self,
        start: int,
        text: str,
        mentions: frozenset[str],
        book: Phrasebook[str],
        context: Context,
    ) -> None:
        self.start = start
        self.text = glossed(text)
        self._written = text
        self.mentions = mentions
        self._book = book
        self._context = context

    @property
    def evidence(self) -> Evidence:
        return Evidence(Channel.REASONING, self.start, self.start + len(self._written))

    @property
    def meant(self) -> str:
        """Its plain text, less what is quoted, denied or only considered."""
        return self._meant[0]

    def says(self, phrase: str) -> bool:
        return phrase in self.mentions and phrase in self._own[1]

    def mulls(self, phrase: str) -> bool:
        return phrase in self.mentions and phrase in self._affirmed[1]

    def does(self, phrase: str) -> bool:
        return phrase in self.mentions and phrase in self._meant[1]

    def denies(self, phrase: str) -> bool:
        return self.says(phrase) and not self.mulls(phrase)

    def follows(self, earlier: Evidence | None, within: int) -> bool:
        return earlier is not None and self.start - (earlier.end or 0) <= within

    def turns_to(self, *phrases: str) -> bool:
        """Whether one of the phrases comes after a "but", and so against what went before."""
        turn = _CONTRAST.search(self.text)
        after = self._book.find(plain(self.text[turn.end() :])) if turn else frozenset()
        return not after.isdisjoint(phrases)

    def ends_in_contrast(self, phrase: str) -> bool:
        """Whether a "but" comes after the phrase, and so takes it back."""
        turns = [*_CONTRAST.finditer(self.text)]
        return bool(turns) and phrase not in self._book.find(plain(self.text[turns[-1].end() :]))

    def clause_with(self, *phrases: str) -> str:
        """The last clause that holds one of the phrases."""
        return (self.clauses_with(*phrases) or [self.text])[-1]

    def clauses_with(self, *phrases: str) -> list[str]:
        clauses = _CLAUSE_END.split(self.text)
        return [c for c in clauses if not self._book.find(plain(c)).isdisjoint(phrases)]

    @cached_property
    def _own(self) -> tuple[str, frozenset[str]]:
        if len(self._written) >= _ECHO_CHARS and self._written in self._context.prompt:
            return "", frozenset()
        return self._without(_QUOTED, plain(self.text), self.mentions)

    @cached_property
    def _affirmed(self) -> tuple[str, frozenset[str]]:
        return self._without(_DENIED, *self._own)

    @cached_property
    def _meant(self) -> tuple[str, frozenset[str]]:
        if self.text.endswith("?"):
            return "", frozenset()
        return self._without(_MULLED, *self._affirmed)

    def _without(
        self, scope: re.Pattern[str], text: str, phrases: frozenset[str]
    ) -> tuple[str, frozenset[str]]:
        rest, cuts = scope.subn(" ~ ", text)
        return (rest, phrases & self._book.find(rest)) if cuts else (text, phrases)
