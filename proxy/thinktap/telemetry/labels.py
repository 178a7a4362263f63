"""Keeps the values of a label that clients control to a fixed number."""

OTHER = "other"
_PROOFS = 3
_CANDIDATES = 4096


class BoundedLabel:
    """Gives out at most `most` values, ever more warily, so that junk cannot take them all.

    The first quarter go to any value, the second to one that the upstream has accepted, and the
    rest only to one that it has accepted several times.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._admitted: set[str] = set()
        self._proofs: dict[str, int] = {}

    def __call__(self, value: str, accepted: bool) -> str:
        if not value or value in self._admitted:
            return value
        taken = len(self._admitted) / self._most
        if taken >= 1 or (taken >= 0.25 and not accepted):
            return OTHER
        if taken >= 0.5:
            if len(self._proofs) >= _CANDIDATES:
                self._proofs.clear()
            self._proofs[value] = self._proofs.get(value, 0) + 1
            if self._proofs[value] < _PROOFS:
                return OTHER
        self._admitted.add(value)
        return value
