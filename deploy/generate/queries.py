"""The series that both the alerts and the dashboards count, so that the two cannot disagree."""

from dataclasses import dataclass

from thinktap_detectors.findings import AGENT_KINDS, KINDS

# Skips that sound traffic has. Any other reason is a fault, one added later included.
NORMAL_SKIPS = (
    "hidden_reasoning",
    "no_reasoning",
    "no_text",
    "no_answer",
    "cut_short",
    "unclear",
    "unsupported_language",
    "no_tokenizer",
    "over_budget",
)

PROXIES = 'up{job=~".*thinktap.*", job!~".*worker"}'
WORKERS = 'up{job=~".*thinktap.*worker"}'
QUEUE_DEPTH = "max(thinktap_queue_depth)"  # every process reports the one shared queue


@dataclass(frozen=True)
class Counter:
    """The series of one metric that match all of `matchers`, and those of `plus`."""

    name: str
    matchers: tuple[str, ...] = ()
    plus: tuple["Counter", ...] = ()
    sign: str = ""

    def where(self, *matchers: str) -> "Counter":
        plus = tuple(each.where(*matchers) for each in self.plus)
        return Counter(self.name, self.matchers + matchers, plus, self.sign)

    def __add__(self, other: "Counter") -> "Counter":
        """No series of the one may have the same labels as a series of the other."""
        return Counter(self.name, self.matchers, (*self.plus, other))

    def __sub__(self, other: "Counter") -> "Counter":
        return self + Counter(other.name, other.matchers, sign="-")

    def increase(self, by: str, window: str, offset: str = "") -> str:
        return self._sum("increase", by, f"[{window}]" + (offset and f" offset {offset}"))

    def rate(self, by: str, window: str) -> str:
        return self._sum("rate", by, f"[{window}]")

    @property
    def _selector(self) -> str:
        return f"thinktap_{self.name}" + (
            f"{{{', '.join(self.matchers)}}}" if self.matchers else ""
        )

    def _sum(self, function: str, by: str, span: str) -> str:
        terms = [f"{each.sign}{function}({each._selector}{span})" for each in (self, *self.plus)]
        return f"sum{by and f' by ({by}) '}({' or '.join(terms)})"


EXCHANGES = Counter("exchanges_total")
MODEL_CALLS = EXCHANGES.where('dialect!="unknown"')
UNKNOWN_CALLS = EXCHANGES.where('dialect="unknown"')
ACTIONS = Counter("actions_total")
JOBS = Counter("queue_jobs_total")
DROPS = Counter("queue_dropped_total")
MONITOR_ERRORS = Counter("monitor_errors_total")
REJECTED = Counter("rejected_requests_total")

CHECKS = Counter("checks_total")
FAULTS = CHECKS.where('result="skipped"', f'reason!~"{"|".join(NORMAL_SKIPS)}"')
INLINE = CHECKS.where('tier="inline"')
FLAGGED = INLINE.where('result="flagged"')
SKIPPED = INLINE.where('result="skipped"')
# Where reasoning is hidden a runaway check can flag but never clear. Without those skips in
# the denominator, one loop on a closed API would be a rate of 100%.
JUDGED = INLINE.where('result=~"flagged|clear"') + INLINE.where(
    'detector="runaway"', 'reason="hidden_reasoning"'
)

# The final verdict: the inline counts, and what the later tiers add, weighted for sampling.
# Runaway pages, so it rests on exact counts alone.
_WEIGHTED = ('detector!="runaway"',)
LATE_FLAGGED = Counter("weighted_flags_total", _WEIGHTED)
FINAL_FLAGGED = FLAGGED + LATE_FLAGGED
FINAL_JUDGED = JUDGED + Counter("weighted_checks_total", _WEIGHTED)
FINAL_VARIANCE = FLAGGED + Counter("weighted_flag_squares_total", _WEIGHTED)
# A tool loop flags every turn for as long as it lasts, so the alerts count its session instead.
SESSIONS = Counter("sessions_flagged_total")
_OF_AGENTS = "|".join(AGENT_KINDS.values())
_TOOL_LOOP = 'kind="tool_loop"'
_LOOPING_TURNS = Counter("findings_total", (_TOOL_LOOP, 'tier="inline"'))
FLAGGED_EVENTS = FINAL_FLAGGED - _LOOPING_TURNS + SESSIONS.where(_TOOL_LOOP)
AGENT_SESSIONS = SESSIONS.where(f'kind=~"{_OF_AGENTS}"')
OWN = f'detector!~"{"|".join(KINDS)}"'  # users' checks and plug-ins

PROBES = Counter("probes_total")
DEPENDENT = PROBES.where('result="depends"')
DECIDED = PROBES.where('result=~"depends|independent"')
