"""Exact loops in token ids that no tokenizer turns into text."""

from collections.abc import Iterable, Sequence

from thinktap_detectors import Context, Finding, Message, Settings
from thinktap_detectors.runaway.allowance import Allowance
from thinktap_detectors.runaway.cycle import Cycle, CycleFinder
from thinktap_detectors.runaway.signal import score_of

BLOCK_TOKENS = 32
# Without the text a loop cannot be told from a table or a grid, so these are higher than the
# detector's own bounds for prose.
LOOK_TOKENS, LOOK_COPIES = 400, 2
SURE_TOKENS, SURE_COPIES = 2000, 3


class IdLoops:
    """Follows one choice, the same however it is cut. O(1) a token; holds at most 64 KB."""

    def __init__(self, messages: Sequence[Message], settings: Settings) -> None:
        self._allowance = Allowance(Context(messages, settings))
        self._threshold = settings.thresholds.runaway
        self._cycles = CycleFinder(min_span=128, min_copies=2)
        self._held = ""
        self._finding: Finding | None = None

    def feed(self, ids: Iterable[int]) -> Finding | None:
        """Take more ids. Returns the choice's one finding when it fires, and updates it after."""
        fired_before = self._finding
        # The finder reads one byte a character. Hashed, so that counting ids do not wrap around.
        text = self._held + "".join([chr(id * 0x9E3779B1 >> 24 & 0xFF) for id in ids])
        whole = len(text) - len(text) % BLOCK_TOKENS
        self._held = text[whole:]
        for start in range(0, whole, BLOCK_TOKENS):
            if self._finding:
                self._finding.conclusive = False  # unless the loop goes on
            if cycle := self._cycles.feed(text[start : start + BLOCK_TOKENS]):
                self._weigh(cycle)
        return None if fired_before else self._finding

    def _weigh(self, cycle: Cycle) -> None:
        period = cycle.period
        asked_for = 2 * self._allowance.times * period
        look = LOOK_TOKENS + LOOK_COPIES * period + asked_for
        score = score_of((cycle.span - period) / (look - period))
        if score < self._threshold:
            return
        finding = self._finding = self._finding or Finding(
            detector="runaway", kind="verbatim_loop", score=0, at=cycle.end, message=""
        )
        finding.conclusive = cycle.span >= SURE_TOKENS + SURE_COPIES * period + asked_for
        if score >= finding.score:
            unit = "token" if period == 1 else f"{period:,} tokens"
            finding.score = score
            finding.message = (
                f"the same {unit} came {int(cycle.copies):,} times in a row, "
                f"from token {cycle.start:,}"
            )
