"""`low_entropy`: the model has become sure of every token, and none of them is new."""

from collections import deque
from math import exp, log

from thinktap_detectors.detector import Token
from thinktap_detectors.findings import Channel
from thinktap_detectors.runaway.allowance import Allowance
from thinktap_detectors.runaway.cycle import CycleFinder
from thinktap_detectors.runaway.passage import Setting
from thinktap_detectors.runaway.signal import Signal
from thinktap_detectors.runaway.verbatim import Bounds, Unit, bounds_of

_COLLAPSED_NATS = 0.35
_LOOK = 200
_STEP_TOKENS = 8
_TOKENS_WEIGHED = 24
_WINDOW = 4096
_RECENT_CHARS = 512


def token_entropy(token: Token) -> float:
    """A lower bound on the entropy, in nats, of the choice that gave `token`.

    What the listed candidates leave over counts as one more. With fewer than two candidates the
    token's own surprisal stands in, which is the entropy on average when tokens are sampled.
    """
    if len(token.top) < 2:
        return min(-token.logprob, 20.0) if token.logprob < 0 else 0.0
    entropy, rest = 0.0, 1.0
    for logprob in token.top:
        if -50 < logprob <= 0:  # servers write "impossible" as -9999 or -inf
            chance = exp(logprob)
            entropy -= chance * logprob
            rest -= chance
    return entropy - rest * log(rest) if 0 < rest < 1 else entropy


class EntropyCollapse:
    """Follows one channel's tokens, at O(1) a token and in about 10 KB.

    Low entropy alone is what copying and easy sums look like, and a few copies alone are what a
    refrain looks like. Prose that only repeats itself, with the model all but sure of each token,
    is a loop that sampling is unlikely to leave, so it is worth a look at a third of the length.
    """

    def __init__(self, allowance: Allowance, channel: Channel) -> None:
        self._setting = Setting(channel)
        self.end = 0
        self._allowance = allowance
        self._cycles = CycleFinder(min_span=_LOOK // 2, min_copies=2, window=_WINDOW)
        self._recent = ""
        self._held: list[Token] = []
        self._last_copies: deque[Token] = deque(maxlen=_TOKENS_WEIGHED)
        self._bounds: Bounds | None = None

    def feed(self, token: Token) -> list[Signal]:
        self._held.append(token)
        if len(self._held) < _STEP_TOKENS:
            return []
        text = "".join([held.text for held in self._held])
        self._last_copies += self._held
        self._held.clear()
        self.end += len(text)
        self._setting.feed(text)
        self._recent = self._recent[-_RECENT_CHARS:] + text
        cycle = self._cycles.feed(text) if text else None
        if cycle is None:
            self._bounds = None
            return []
        if self._bounds is None or self._bounds.period != cycle.period:
            self._bounds = bounds_of(cycle, self._recent, self._setting.in_code, self._allowance)
        if self._bounds.unit not in (Unit.PROSE, Unit.BLANK) or self._bounds.allowed:
            return []
        # Past twice what text alone needs, entropy has nothing to add.
        if cycle.span > 2 * self._bounds.look:
            return []
        entropy = sum(map(token_entropy, self._last_copies)) / len(self._last_copies)
        if entropy > _COLLAPSED_NATS:
            return []
        strength = (cycle.span - cycle.period) / (_LOOK + 1.5 * cycle.period)
        message = f"entropy fell to {entropy:.2f} nats a token while the text only repeated itself"
        return [
            Signal("low_entropy", strength, cycle.start, cycle.end, message, False, cycle.period)
        ]
