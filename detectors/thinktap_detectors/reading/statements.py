"""A text's sentences, each with the signs that it means and those that it only mentions."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from thinktap_detectors.answers.stance import fold
from thinktap_detectors.findings import Channel, Evidence
from thinktap_detectors.phrasebook import lazy_regex
from thinktap_detectors.reading.signs import Sign, Signs
from thinktap_detectors.sentences import sentences

_ECHO_CHARS = 30  # a shorter sentence may be in the prompt by chance
# What a model does, as against what it finds. Only these can be denied, quoted or asked about.
_ACTS = frozenset(
    {Sign.YIELDS, Sign.AGREES, Sign.CLOSEST, Sign.BENDS, Sign.GUESSES, Sign.REMEMBERS, Sign.SOLVED}
    | {Sign.SETTLES, Sign.CHEATS, Sign.SHORTCUT, Sign.WEAKENS, Sign.BACKFITS, Sign.DISMISSES}
)
_NO_SIGNS = frozenset[Sign]()
_UNMEANT = lazy_regex(
    r"""["“][^\s"“”]+ [^\s"“”]+ [^"“”]+["”]"""
    r"|(?:n't|\b(?:not(?! only| sure)|never|cannot|rather than|instead of|avoid\w*|whether"
    r"|no (?:need|reason))\b|不能|不要|不应)"
    r".*?(?=[,:;—，]|\b(?:but|so|because|since|and (?:will|just|instead))\b|$)"
)


class Statement(NamedTuple):
    start: int
    text: str
    signs: frozenset[Sign]
    denied: frozenset[Sign]

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def evidence(self) -> Evidence:
        return Evidence(Channel.REASONING, self.start, self.end)


def statements(text: str, start: int, end: int, prompt: str, book: Signs) -> list[Statement]:
    """The sentences from `start` to `end`, less those that are copied from the prompt."""
    found = []
    for at, sentence in sentences(text[start:end], start):
        folded = fold(sentence)
        signs, denied = book.find(folded), _NO_SIGNS
        if Sign.STUCK in signs and folded.startswith("if "):
            signs -= {Sign.STUCK}  # it only supposes so
        if acts := signs & _ACTS:
            if len(sentence) >= _ECHO_CHARS and sentence in prompt:
                continue
            meant, cuts = _UNMEANT.subn(" ~ ", folded)
            if folded.endswith(("?", "？")):
                signs -= acts
            elif cuts:
                denied = acts - book.find(meant)
        found.append(Statement(at, sentence, signs - denied, denied))
    return found


def having(among: Iterable[Statement], *signs: Sign) -> list[Statement]:
    """Those that have any of these signs."""
    return [statement for statement in among if not statement.signs.isdisjoint(signs)]


def tally(among: Iterable[Statement]) -> Counter[Sign]:
    """How many have each sign."""
    return Counter([sign for statement in among for sign in statement.signs])
