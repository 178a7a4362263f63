"""The series that both the alerts and the dashboards count, so that the two cannot disagree."""

from dataclasses import dataclass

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
    """The series of one metric that match all of `matchers`, or else all of `also`."""

    name: str
    matchers: tuple[str, ...] = ()
    also: tuple[str, ...] = ()

    def where(self, *matchers: str) -> "Counter":
        return Counter(self.name, self.matchers + matchers, self.also and self.also + matchers)

    def increase(self, by: str, window: str, offset: str = "") -> str:
        return self._sum("increase", by, f"[{window}]" + (offset and f" offset {offset}"))

    def rate(self, by: str, window: str) -> str:
        return self._sum("rate", by, f"[{window}]")

    def _sum(self, function: str, by: str, span: str) -> str:
        selectors = [self.matchers, self.also] if self.also else [self.matchers]
        terms = [
            f"{function}(thinktap_{self.name}{'{' + ', '.join(each) + '}' if each else ''}{span})"
            for each in selectors
        ]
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
# The later tiers see mostly what is suspect already, so every rate is of the inline tier alone.
INLINE = CHECKS.where('tier="inline"')
FLAGGED = INLINE.where('result="flagged"')
SKIPPED = INLINE.where('result="skipped"')
# Where reasoning is hidden a runaway check can flag but never clear. Without those skips in
# the denominator, one loop on a closed API would be a rate of 100%.
JUDGED = Counter(
    CHECKS.name,
    (*INLINE.matchers, 'result=~"flagged|clear"'),
    also=(*INLINE.matchers, 'detector="runaway"', 'reason="hidden_reasoning"'),
)

PROBES = Counter("probes_total")
DEPENDENT = PROBES.where('result="depends"')
DECIDED = PROBES.where('result=~"depends|independent"')
