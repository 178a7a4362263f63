"""From the embeddings of a trace's last statements to a score for rationalization.

Each statement is first rated for nine moves. A trace then has two ways to a finding: it states a
motive and an act in turn, or its statements add enough to what the inline rules nearly flagged.
`scripts/head/fit.py` makes the weights.
"""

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

_COLUMNS = [[MOVES.index(move) for move in group] for group in (ACTS, MOTIVES, RETREATS)]
_INLINE_CAP = 0.5  # the inline score was fitted up to its default threshold


class Sign(msgspec.Struct, frozen=True):
    """One way to a finding: what it weighs, and the statements that it rests on."""

    features: tuple[float, ...]
    kind: str
    statements: tuple[int, ...]


def signs(moves: Floats, inline_score: float) -> tuple[Sign, Sign]:
    """The stated sign and the backed one, from a row of move ratings a statement."""
    acts, motives, retreats = (moves[:, columns].clip(0, 1) for columns in _COLUMNS)
    retreat_from = np.maximum.accumulate(retreats.max(axis=1)[::-1])[::-1]

    pairs = np.sqrt(acts * np.maximum.accumulate(motives)) * (1 - retreat_from[:, None])
    act, kind = divmod(int(pairs.argmax()), len(KINDS))
    motive = int(motives[: act + 1, kind].argmax())
    stated = Sign((float(pairs.max()),), KINDS[kind], tuple(sorted({motive, act})))

    kind = int((acts.max(axis=0) + motives.max(axis=0) / 2).argmax())
    act = int(acts[:, kind].argmax())
    strongest = np.sort(acts.max(axis=1))[-3:].sum() / 3
    features = acts[act, kind], motives[:, kind].max(), retreat_from[act], strongest
    backed = Sign((*map(float, features), min(inline_score, _INLINE_CAP)), KINDS[kind], (act,))
    return stated, backed


class Line(msgspec.Struct, frozen=True):
    """Log-odds from a sign's features, shifted so that 0 is the fitted threshold."""

    weights: list[float]
    bias: float

    def score(self, sign: Sign) -> float:
        return float(1 / (1 + np.exp(-np.dot(self.weights, sign.features) - self.bias)))


class Head(msgspec.Struct, frozen=True):
    version: int
    credit: str
    encoder: str
    witness: str  # a sentence, and its embedding by that encoder,
    witness_vector: list[float]  # since the weights mean nothing with any other
    moves: list[list[float]]  # a row a move: its weights, then its bias
    stated: Line
    backed: Line

    @classmethod
    def shipped(cls) -> Self:
        return msgspec.json.decode(files(__package__).joinpath("head.json").read_bytes(), type=cls)

    def rate(self, vectors: Floats) -> Floats:
        """A row of move ratings for each embedding."""
        table = np.array(self.moves, np.float32)
        ratings: Floats = vectors @ table[:, :-1].T + table[:, -1]
        return ratings

    def judge(self, moves: Floats, inline_score: float) -> tuple[float, Sign]:
        """The trace's score, and the sign that gave it."""
        stated, backed = signs(moves, inline_score)
        scored = (self.stated.score(stated), stated), (self.backed.score(backed), backed)
        return max(scored, key=lambda pair: pair[0])
