"""Every site's webhooks and channels with their secrets, which the core never sees."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.json import decode, encode
from sqlmodel import Session, delete, select

from cuelight.engine.model.destinations import DESTINATIONS, Destination, DestinationKey, Webhook
from cuelight.engine.model.events import matching
from cuelight.engine.model.instants import Instant
from cuelight.engine.site import Fact, FactSource
from cuelight.runtime.base.paging import search_text
from cuelight.runtime.store.shards import Shard
from cuelight.runtime.store.tables import AttemptRow, DestinationRow


class EndpointState(Struct, frozen=True, omit_defaults=True):
    # A webhook's signing secret, or a channel's URL.
    secret: str | None = None
    # The secret before this one, and until when it signs too.
    earlier: tuple[str, Instant] | None = None
    disabled_reason: str | None = None
    # Only a webhook that an admin has saved hears of reserved scenes.
    by_admin: bool = False
    # The token tells an endpoint from a deleted one of the same id.
    token: str = ""
    # How often the secret has been replaced. Replies show it, so that their ETag changes too.
    secret_changes: int = 0

    def __repr__(self) -> str:
        return "State(…)"


@dataclass(frozen=True)
class Endpoint:
    destination: Destination
    state: EndpointState

    @classmethod
    def of(cls, row: DestinationRow) -> "Endpoint":
        destination = DESTINATIONS[row.kind].model_validate_json(row.definition)
        return cls(destination, decode(row.state, type=EndpointState))

    @cached_property
    def events(self) -> frozenset[str]:
        is_listening = isinstance(self.destination, Webhook) and not self.state.disabled_reason
        patterns = getattr(self.destination, "events", ()) if is_listening else ()
        return frozenset(name for pattern in patterns for name in matching(pattern))

    def wants(self, fact: Fact, source: FactSource) -> bool:
        if fact.event not in self.events or (source.is_reserved and not self.state.by_admin):
            return False
        scenes = getattr(self.destination, "scenes", ())
        return not scenes or source.scene in scenes

    def keys(self, now: Instant) -> list[str]:
        secret, earlier = self.state.secret, self.state.earlier
        return [secret or "", *([earlier[0]] if earlier and earlier[1] > now else [])]


SiteEndpoints = Mapping[DestinationKey, Endpoint]
Updates = dict[DestinationKey, Endpoint | None]


def lane_of(key: DestinationKey) -> str:
    return "/".join(key)


def key_of(lane: str) -> DestinationKey:
    kind, _, name = lane.partition("/")
    return kind, name


class Endpoints:
    def __init__(self) -> None:
        self._by_site: dict[str, dict[DestinationKey, Endpoint]] = {}

    def load(self, session: Session, shard: Shard) -> None:
        for row in session.exec(select(DestinationRow).where(shard.has(DestinationRow.site_id))):
            self._by_site.setdefault(row.site_id, {})[row.kind, row.id] = Endpoint.of(row)

    def has_channels(self) -> bool:
        return any(kind == "channels" for own in self._by_site.values() for kind, _ in own)

    def of_site(self, site_id: str) -> SiteEndpoints:
        return self._by_site.get(site_id, {})

    def adopt(self, site_id: str, updates: Updates) -> None:
        merged = {**self.of_site(site_id), **updates}
        self._by_site[site_id] = {key: each for key, each in merged.items() if each}
        if not self._by_site[site_id]:
            self.remove_site(site_id)

    def remove_site(self, site_id: str) -> None:
        self._by_site.pop(site_id, None)


def store_endpoints(session: Session, site_id: str, updates: Updates) -> None:
    for (kind, name), endpoint in updates.items():
        place: dict[str, Any] = {"site_id": site_id, "kind": kind, "id": name}
        row = session.exec(select(DestinationRow).filter_by(**place)).first()
        if endpoint is None:
            session.delete(row)
            session.exec(delete(AttemptRow).filter_by(site_id=site_id, lane=lane_of((kind, name))))
            continue
        row, destination = row or DestinationRow(**place), endpoint.destination
        row.definition, row.search = destination.as_json(), search_text(destination)
        row.state = encode(endpoint.state)
        session.add(row)
