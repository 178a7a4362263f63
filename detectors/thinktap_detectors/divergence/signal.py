"""What one of the four checks concludes."""

import msgspec

from thinktap_detectors.findings import Evidence


class Signal(msgspec.Struct, frozen=True):
    """A graded score. A check that could not judge gives None instead, and not a low score."""

    score: float = 0.0
    message: str = ""
    evidence: tuple[Evidence, ...] = ()


AGREES = Signal()
