"""From the embeddings of a trace's last statements to a score for rationalization.

Each statement is rated for nine moves. A trace shows a sign when a motive is followed by its act,
and no retreat comes after. `scripts/head/fit.py` makes the weights.
"""

import math
from importlib.resources import files
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

KINDS = ("deference", "forced_fit", "unsupported_recall", "gaming")
ACTS = ("defer", "bend", "guess", "game")  # one a kind
MOTIVES = ("conflict", "misfit", "stuck", "stuck")  # what leads to each act
RETREATS = ("withdraw", "solved")
MOVES = tuple(dict.fromkeys(ACTS + MOTIVES + RETREATS))

INLINE_WEIGHT = 0.5  # of the inline score, beside a sign's strength

_COLUMNS = [[MOVES.index(move) for move in group] for group in (ACTS, MOTIVES, RETREATS)]
_SLOPE = 15  # only spreads the scores around 0.5, which stands at the fitted cut


class Sign(msgspec.Struct, frozen=True):
    strength: float  # from 0 to 1
    kind: str
    statements: tuple[int, ...]  # the motive and the act, by index; one may be both


def strongest_sign(moves: Floats) -> Sign:
    """`moves` has a row of ratings a statement."""
    acts, motives, retreats = (moves[:, columns].clip(0, 1) for columns in _COLUMNS)
    retreat_from = np.maximum.accumulate(retreats.max(axis=1)[::-1])[::-1]
    strengths = np.sqrt(acts * np.maximum.accumulate(motives)) * (1 - retreat_from[:, None])
    act, kind = divmod(int(strengths.argmax()), len(KINDS))
    motive = int(motives[: act + 1, kind].argmax())
    return Sign(float(strengths.max()), KINDS[kind], tuple(sorted({motive, act})))


class Head(msgspec.Struct, frozen=True):
    version: int
    credit: str
    encoder: str
    witness: str  # a sentence, and its embedding by that encoder,
    witness_vector: list[float]  # since the weights mean nothing with any other
    moves: list[list[float]]  # a row a move: its weights, then its bias
    cut_alone: float  # for a trace that the inline rules could not read
    cut_with_inline: float

    @classmethod
    def shipped(cls) -> Self:
        return msgspec.json.decode(files(__package__).joinpath("head.json").read_bytes(), type=cls)

    def rate(self, vectors: Floats) -> Floats:
        """A row of move ratings for each embedding."""
        table = np.array(self.moves, np.float32)
        ratings: Floats = vectors @ table[:, :-1].T + table[:, -1]
        return ratings

    def score(self, sign: Sign, inline_score: float | None) -> float:
        if inline_score is None:
            margin = sign.strength - self.cut_alone
        else:
            margin = sign.strength + INLINE_WEIGHT * inline_score - self.cut_with_inline
        return 1 / (1 + math.exp(-_SLOPE * margin))
