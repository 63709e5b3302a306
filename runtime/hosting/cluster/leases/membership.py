"""A worker's heartbeat, with which it also takes and gives up leases.

It has a thread of its own, so that a long turn on the event loop costs no lease. Every worker works
out the same even shares from the same rows, so none has to lead.

A worker trusts its leases for a second less than the others wait for it. Once that time has passed
without a heartbeat, its term is over for good: it drops everything, and takes leases anew.

A partition's sites have seen a start if the cluster was down in between, and not if they only move.
"""

import threading
import time
from collections.abc import Callable, Set
from dataclasses import dataclass, field

import structlog
from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError
from sqlmodel import Session

from cuelight.engine.model.durations import SECOND
from cuelight.runtime.base.clock import Clock
from cuelight.runtime.base.errors import reason_of
from cuelight.runtime.base.tasks import Outage
from cuelight.runtime.hosting.cluster.leases import store as leases
from cuelight.runtime.hosting.cluster.leases.store import DUTIES, ClusterState, Lease
from cuelight.runtime.store.cluster_tables import LeaseRow
from cuelight.runtime.store.database import Database
from cuelight.runtime.store.shards import partition_of
from cuelight.runtime.store.state.starts import set_start_timers

_log = structlog.get_logger()

BEAT_SECONDS = 0.5
_TRUSTED_SECONDS = leases.LEASE_LIFE / SECOND - 1
# An event loop that has not run for this long hangs, and its sites are better off elsewhere.
_HUNG_SECONDS = 60


@dataclass(slots=True, eq=False)
class Term:
    ends_at: float

    def lasts(self) -> bool:
        return time.monotonic() < self.ends_at


@dataclass(frozen=True, slots=True)
class LeaseStatus:
    """A worker's leases as of its last heartbeat."""

    term: Term = field(default_factory=lambda: Term(0))
    held: frozenset[Lease] = frozenset()
    # The held leases that another worker should have.
    surplus: frozenset[Lease] = frozenset()


def share_of(cluster: ClusterState, worker_id: str, partitions: int) -> int | None:
    """How many partitions it should have. None if it should not even have a duty."""
    staying = [each for each in cluster.workers if cluster.is_alive(each) and not each.is_leaving]
    # One that cannot reach RabbitMQ gets no inputs. If none can, timers still need them all.
    able = [each.id for each in [each for each in staying if each.address] or staying]
    if worker_id not in able:
        return None
    each, rest = divmod(partitions, len(able))
    return each + (able.index(worker_id) < rest)


def were_down(cluster: ClusterState, *, is_joining: bool) -> set[int]:
    """The partitions that no worker which is alive now was there to take over."""
    alive = {each.id: each.started_at for each in cluster.workers if cluster.is_alive(each)}
    first_at = min(alive.values(), default=cluster.now)
    earlier = {w.id for w in cluster.workers if w.id not in alive and w.heard_at < first_at}
    is_first = is_joining and not any(row.worker in alive for row in cluster.leases)
    names = (row.name for row in cluster.leases if is_first or row.worker in earlier)
    return {number for number in map(leases.partition_named, names) if number is not None}


class Membership:
    """One worker's place in the cluster: its heartbeat, and its share of the leases."""

    def __init__(
        self,
        database: Database,
        clock: Clock,
        worker_id: str,
        partitions: int,
        on_change: Callable[[], object],
    ) -> None:
        """`on_change` is called in the heartbeat's thread."""
        self._database, self._id, self._partitions = database, worker_id, partitions
        self._clock, self._on_change, self._is_joining = clock, on_change, True
        self.status = LeaseStatus()
        self._state: dict[str, object] = {"address": None, "is_leaving": False, "waiting": 0}
        self._reported_at = time.monotonic()
        self._given_up: set[Lease] = set()
        self._wakeup, self._is_over = threading.Event(), False

    def report(self, address: str | None, is_leaving: bool, waiting: int) -> None:
        """What the next heartbeat says. The event loop must keep calling this."""
        is_news = (address, is_leaving) != (self._state["address"], self._state["is_leaving"])
        self._state = {"address": address, "is_leaving": is_leaving, "waiting": waiting}
        self._reported_at = time.monotonic()
        if is_news:
            self._wakeup.set()

    def give_up(self, lease: Lease) -> None:
        self._given_up.add(lease)
        self._wakeup.set()

    def holds(self, lease: Lease) -> bool:
        status = self.status
        return lease in status.held and lease not in self._given_up and status.term.lasts()

    def end(self) -> None:
        self._is_over = True
        self._wakeup.set()

    def run(self) -> None:
        """Blocks until `end`."""
        outage = Outage("no heartbeat")
        while not self._is_over:
            self._wakeup.clear()
            try:
                if time.monotonic() < self._reported_at + _HUNG_SECONDS:
                    self._beat()
                outage.end()
            except SQLAlchemyError as error:
                outage.note(error)
            self._wakeup.wait(BEAT_SECONDS)
        try:
            self._database.transact_here(lambda c: leases.sign_off(Session(c), self._id))
        except SQLAlchemyError as error:
            _log.warning("could not sign off", reason=reason_of(error))

    def _beat(self) -> None:
        started_at, was, given_up = time.monotonic(), self.status, set(self._given_up)
        term = was.term if was.term.lasts() else None
        kept = was.held - given_up if term else frozenset()

        def work(connection: Connection) -> tuple[set[Lease], list[Lease]]:
            with Session(connection) as session:
                return self._balance(session, kept)

        held, surplus = self._database.transact_here(work)
        self._is_joining = False
        if term is None:
            term = Term(started_at + _TRUSTED_SECONDS)
        elif term.lasts():
            term.ends_at = started_at + _TRUSTED_SECONDS
        self.status = LeaseStatus(term, frozenset(held), frozenset(surplus))
        self._given_up -= given_up
        if self.status != was:
            self._on_change()

    def _balance(self, session: Session, kept: Set[Lease]) -> tuple[set[Lease], list[Lease]]:
        leases.note_alive(session, self._id, **self._state)
        cluster = leases.read_cluster_state(session)
        alive = {each.id for each in cluster.workers if cluster.is_alive(each)} | {self._id}
        if dead := [each.id for each in cluster.workers if each.id not in alive]:
            _log.warning("workers have gone silent", workers=dead)
            leases.remove_dead(session, dead)
        if down := were_down(cluster, is_joining=self._is_joining):
            count = self._partitions
            set_start_timers(session, self._clock(), lambda site: partition_of(site, count) in down)
        rows = {(row.name, row.epoch): row for row in cluster.leases if row.worker == self._id}
        held = {lease for lease in kept if rows.pop((lease.name, lease.epoch), None)}
        leases.assign(session, list(rows.values()), None)
        share = share_of(cluster, self._id, self._partitions)
        if share is None:
            return held, list(held)
        own = sorted((each for each in held if each.name not in DUTIES), key=_order)
        free = sorted((row for row in cluster.leases if row.worker not in alive), key=_order)
        wanted = [row for row in free if row.name not in DUTIES][: max(0, share - len(own))]
        wanted += [row for row in free if row.name in DUTIES]
        return held.union(leases.assign(session, wanted, self._id)), own[share:]


def _order(lease: Lease | LeaseRow) -> int:
    return leases.partition_named(lease.name) or 0
