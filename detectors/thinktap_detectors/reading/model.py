"""Turns facts into a score: a logistic model for each rule, fitted by scripts/reading/fit.py."""

import math
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

import msgspec

from thinktap_detectors.findings import Evidence

_NAMED_FACTS = 3


class Case(NamedTuple):
    """The facts that bear on one rule, each at most 1 in size, and where they were seen."""

    rule: str
    facts: Mapping[str, float]
    evidence: tuple[Evidence, ...]

    @property
    def score(self) -> float:
        weights = shipped_weights()[self.rule]
        return 1 / (1 + math.exp(-weights["bias"] - sum(self._parts().values())))

    def explain(self, what: str) -> str:
        """`what`, with the rule and the facts that weigh most."""
        parts = self._parts()
        names = sorted((n for n in parts if parts[n] > 0), key=parts.__getitem__, reverse=True)
        return f"{what} ({', '.join(names[:_NAMED_FACTS]) or self.rule})"

    def _parts(self) -> dict[str, float]:
        weights = shipped_weights()[self.rule]
        return {name: weights.get(name, 0) * value for name, value in self.facts.items() if value}


@cache
def shipped_weights() -> dict[str, dict[str, float]]:
    text = files(__package__).joinpath("weights.json").read_bytes()
    return msgspec.json.decode(text, type=dict[str, dict[str, float]])


@lru_cache(256)
def several(count: float, many: float = 4) -> float:
    """A count as a fact: 0 for none, 1 for `many`, and rising ever more slowly between."""
    return min(1.0, math.log1p(count) / math.log1p(many))
