"""Counts that have not been written yet, and how they join those in the ledger."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TypeVar

import msgspec

from thinktap.core.exchange import ActionResult, Exchange, Outcome
from thinktap.core.incidents import FlaggedSession, IncidentNews, News, incident_id, incident_of
from thinktap.core.loops import STOPS, acted, in_tool_loop
from thinktap.store.counts import (
    DAY,
    HOUR,
    MOST_ROWS,
    Counts,
    Dimensions,
    FindingCounts,
    Rollup,
    add_counts,
    bounded,
    findings_key,
    merged,
    rollups_key,
    start_of,
)
from thinktap.store.exchange_counts import (
    add_checks,
    add_cost,
    add_to_rollup,
    dimensions_of,
    flags_of,
    kinds_of,
    unwasted,
)
from thinktap.store.ledger import Key, Records, packed, unpacked
from thinktap.store.rows import turn_of
from thinktap.store.sessions import (
    STORED,
    UNSTORED,
    CountedTurn,
    OpenLoop,
    SessionCounts,
    ends_in_a_result,
)
from thinktap.watching.sessions import is_named
from thinktap_detectors import Finding

_C = TypeVar("_C", bound=Counts)
_Rows = defaultdict[int, dict[tuple[str, ...], _C]]  # by hour, then by key

INCIDENTS = "incidents"

_MOST_PENDING = 20_000  # turns, and incidents; it is reached only while the ledger is away
_MOST_ONE_OFFS = 200  # unstored first turns with no call, which seldom get a second
_MOST_OF_A_SESSION = 100  # incidents


class CountBatch:
    """Its size is bounded, whatever is added. `live` ones make news; files' and old ones do not."""

    def __init__(self, *, live: bool = True) -> None:
        self._live = live
        self._rollups: _Rows[Rollup] = defaultdict(dict)
        self._findings: _Rows[FindingCounts] = defaultdict(dict)
        self._incidents: dict[str, IncidentNews] = {}
        self._turns: list[CountedTurn] = []
        self._one_offs = 0

    def __bool__(self) -> bool:
        return bool(self._rollups or self._findings)

    def add(self, exchange: Exchange, *, stored: bool) -> None:
        row, cost = self._rollup(exchange), exchange.cost
        add_to_rollup(row, exchange)
        would_stop = any(acted(one, STOPS, ActionResult.OBSERVED) for one in exchange.choices)
        if not (would_stop and exchange.session):  # else the session says if the loop is new
            row.would_stop += would_stop
            row.savable_usd += cost.savable_usd or 0
        found = self.add_findings(exchange) if exchange.flagged else []
        row.flagged += bool(found) and exchange.raised
        if turn := self._turn(exchange, found, stored):
            turn.number, turn.cost, turn.would_stop = turn_of(exchange.messages), cost, would_stop
            turn.looping = exchange.outcome is not Outcome.OK or in_tool_loop(exchange)
            turn.after_result = ends_in_a_result(exchange)
            turn.afresh = turn.number == 1 and not is_named(exchange)
        if found:
            _add_flags(row, turn, flags_of(exchange))

    def revise(self, before: Exchange, after: Exchange) -> None:
        """Count what a later tier has changed in an exchange that was added as `before`."""
        row = self._rollup(after)
        for old, new in zip(before.choices, after.choices, strict=True):
            add_checks(row, old, -1)
            add_checks(row, new, 1)
        row.flagged += after.raised - before.raised
        if found := self.add_findings(after, known=kinds_of(before)):
            turn = self._turn(after, found, stored=True)
            _add_flags(row, turn, flags_of(after) - flags_of(before))

    def add_findings(
        self, exchange: Exchange, known: Iterable[tuple[str, str]] = ()
    ) -> list[tuple[str, str]]:
        """Count an exchange in its incidents alone, and return their detectors and kinds."""
        found = kinds_of(exchange)
        for named in known:
            found.pop(named, None)
        for (detector, kind), finding in found.items():
            hour, at = start_of(HOUR, exchange.started), exchange.started
            one = FindingCounts(*dimensions_of(exchange), detector=detector, kind=kind)
            add_cost(one, exchange.cost if detector == "runaway" else unwasted(exchange.cost))
            one.silenced, one.sessions = finding.silenced, not exchange.session
            one.first, one.last, one.example, one.trend = at, at, exchange.id, {hour: 1}
            self._finding_counts(hour, one.key).add(one)
            if self._live and not finding.silenced:
                self._note_incident(exchange, finding)
        return list(found)

    def keys(self) -> list[Key]:
        """The records that `apply` needs."""
        starts = {(s, start_of(s, h)) for h in (*self._rollups, *self._findings) for s in MOST_ROWS}
        sessions = {turn.session for turn in self._turns}
        return [
            *(key(*start) for start in starts for key in (rollups_key, findings_key)),
            *(Key(table, id) for id in sessions for table in (STORED, UNSTORED)),
            *(Key(INCIDENTS, id) for id in self._incidents),
        ]

    def apply(self, records: Records) -> News:
        """Add the counts to these records. The batch stays as it is, in case the write fails."""
        news, extra = News(), CountBatch()
        sessions: dict[str, SessionCounts] = {}
        stored = {turn.session for turn in self._turns if turn.stored}
        for turn in sorted(self._turns, key=lambda turn: turn.started):
            if (id := turn.session) not in sessions:
                table = STORED if Key(STORED, id) in records else UNSTORED
                sessions[id] = unpacked(records, Key(table, id), SessionCounts)
            extra._follow(sessions[id], turn, news)
        for id, session in sessions.items():
            records.pop(Key(UNSTORED, id), None)
            table = STORED if id in stored or Key(STORED, id) in records else UNSTORED
            records[Key(table, id)] = packed(session)
        for span, most in MOST_ROWS.items():
            for start in {start_of(span, hour) for hour in (*self._rollups, *self._findings)}:
                key = rollups_key(span, start)  # always written: it is what marks a day
                rollups = unpacked(records, key, list[Rollup])
                rollups += _within(span, start, self._rollups, extra._rollups)
                records[key] = packed(bounded(merged(rollups), most))
                if findings := _within(span, start, self._findings, extra._findings):
                    key = findings_key(span, start)
                    findings = unpacked(records, key, list[FindingCounts]) + findings
                    records[key] = packed(bounded(merged(findings), most))
        for id, incident in self._incidents.items():
            before = unpacked(records, Key(INCIDENTS, id), int)
            records[Key(INCIDENTS, id)] = packed(after := before + incident.exchanges)
            if not before or len(str(after)) > len(str(before)):
                state = "growing" if before else "new"
                news.incidents += [msgspec.structs.replace(incident, state=state, exchanges=after)]
        return news

    def _follow(self, session: SessionCounts, turn: CountedTurn, news: News) -> None:
        """Move a session on by one turn, and count here what only the session can tell."""
        route, model, template, _, _ = turn.dimensions
        hour = start_of(HOUR, turn.started)
        for detector, kind in turn.found:
            incident = incident_id(detector, kind, model, template)
            if incident not in session.incidents:
                session.incidents = [*session.incidents[1 - _MOST_OF_A_SESSION :], incident]
                session.kinds = sorted({*session.kinds, kind})
                self._finding_counts(hour, (*turn.dimensions, detector, kind)).sessions += 1
        if turn.raised and not session.raised:
            session.raised = True
            news.flagged_sessions.append(FlaggedSession(route, model, turn.group, *turn.found[0]))
        session.count_pairs(turn, self._rollup_at(hour, turn.dimensions))
        if not turn.number:
            return
        session.add(turn)
        loop = session.loop
        if turn.would_stop:
            row = self._rollup_at(hour, turn.dimensions)
            row.would_stop += loop is None
            row.savable_usd += (turn.cost.savable_usd or 0) if loop else 0
            session.loop = OpenLoop(model, template, turn.number)
        # A client's calls on the side, for a title or a subtask, share the session.
        elif loop and (loop.model, loop.template) == (model, template):
            if turn.number <= loop.turn or turn.looping:
                return
            self._rollup_at(hour, turn.dimensions).would_stop_recovered += turn.after_result
            session.loop = None

    def _turn(
        self, exchange: Exchange, found: list[tuple[str, str]], stored: bool
    ) -> CountedTurn | None:
        if not exchange.session or len(self._turns) >= _MOST_PENDING:
            return None
        calls = any(choice.tool_calls for choice in exchange.choices)
        if self._live and not (stored or found or calls or len(exchange.messages) > 2):
            self._one_offs += 1
            if self._one_offs > _MOST_ONE_OFFS:
                return None
        raised = self._live and bool(found) and exchange.raised
        at, dimensions = exchange.started, dimensions_of(exchange)
        turn = CountedTurn(exchange.session, at, dimensions, exchange.group, stored, found, raised)
        self._turns.append(turn)
        return turn

    def _note_incident(self, exchange: Exchange, finding: Finding) -> None:
        id = incident_of(exchange, finding)
        earlier = self._incidents.get(id)
        if earlier or len(self._incidents) < _MOST_PENDING:
            self._incidents[id] = IncidentNews(
                id=id,
                detector=finding.detector,
                kind=finding.kind,
                model=exchange.model,
                template=exchange.template,
                exchanges=earlier.exchanges + 1 if earlier else 1,
                route=exchange.route,
                example=exchange.id,
                message=finding.message,
            )

    def _rollup(self, exchange: Exchange) -> Rollup:
        return self._rollup_at(start_of(HOUR, exchange.started), dimensions_of(exchange))

    def _rollup_at(self, hour: int, key: Dimensions) -> Rollup:
        rows = self._rollups[hour]
        return rows.get(key) or _new_row(rows, Rollup(*key))

    def _finding_counts(self, hour: int, key: tuple[str, ...]) -> FindingCounts:
        route, model, template, owner, client, detector, kind = key
        empty = FindingCounts(route, model, template, owner, client, detector=detector, kind=kind)
        return self._findings[hour].get(key) or _new_row(self._findings[hour], empty)


def _add_flags(row: Rollup, turn: CountedTurn | None, flags: Counter[str]) -> None:
    """Count the pairs among one exchange's choices. Its session counts those with other turns."""
    add_counts(row.pairs, {detector: n * (n - 1) // 2 for detector, n in flags.items()})
    if turn:
        turn.flags = flags


def _new_row(rows: dict[tuple[str, ...], _C], row: _C) -> _C:
    if len(rows) >= 2 * MOST_ROWS[DAY]:
        kept = bounded(list(rows.values()), MOST_ROWS[DAY])
        rows.clear()
        rows.update((one.key, one) for one in kept)
    return rows.setdefault(row.key, row)


def _within(span: int, start: int, *pending: _Rows[_C]) -> list[_C]:
    """Copies, since merging changes rows."""
    hours = (rows for one in pending for hour, rows in one.items() if start <= hour < start + span)
    rows = [row for by_key in hours for row in by_key.values()]
    return [msgspec.convert(msgspec.to_builtins(row), type(row)) for row in rows]
