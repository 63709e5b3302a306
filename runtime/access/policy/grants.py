"""What a member reaches in one site."""

from collections.abc import Callable, Set
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import TypeVar, cast

from msgspec.json import decode
from sqlalchemy import ColumnElement, exists, or_
from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

from cuelight.engine.language.scenes import Scene
from cuelight.engine.model.instants import NEVER, Instant
from cuelight.engine.model.scalars import THIS
from cuelight.engine.program.instructions import Emit, Write
from cuelight.engine.rules.keys import OWN_METADATA, is_group, tag_in
from cuelight.engine.rules.measures import is_weather
from cuelight.engine.site import RowKind, SceneMemory
from cuelight.runtime.access.policy.rights import Access, Narrowing, SiteRole
from cuelight.runtime.store.tables import (
    DeviceRow,
    MemberRow,
    MemoryRow,
    SceneRow,
    SiteRow,
    TagRow,
    UseRow,
    VersionRow,
)

A = TypeVar("A", bound=Access)


@dataclass(frozen=True, slots=True)
class Footprint:
    """What a scene reads or commands."""

    devices: frozenset[str]
    tags: frozenset[str]
    # What else it uses, which no list of devices can cover.
    beyond: str | None
    # Whether it reads `this.metadata`, which is another device if a member has a link of that name.
    reads_metadata: bool = False

    @classmethod
    def of(cls, scene: Scene) -> "Footprint":
        program, fleet = scene.lower(), scene.for_each
        instructions = list(program.instructions())
        writes = [each for each in instructions if isinstance(each, Write)]
        # A link of `this` stays among them, and is no granted device.
        devices = {key[0] for key in program.keys_read() if not (is_weather(key) or is_group(key))}
        reads_metadata = OWN_METADATA in devices
        devices.discard(OWN_METADATA)
        devices.update(name for each in writes for name in each.devices)
        tags = [fleet.tag if fleet else None, *(each.tag for each in writes)]
        tags += map(tag_in, filter(is_group, program.keys_read()))
        others = {
            "a posted event": program.events_heard(),
            # Any scene of the site may be listening.
            "`emit`": program.events_emitted(),
            "a channel or a webhook": any(isinstance(i, Emit) and i.needs for i in instructions),
            "another scene": program.named_scenes() - {scene.id},
            # Its runs show the trigger of any scene that runs it.
            "`shadow`": scene.shadow,
            "a product's fleet": fleet and fleet.product,
        }
        return cls(
            frozenset(devices - {THIS}),
            frozenset(filter(None, tags)),
            next((words for words, is_used in others.items() if is_used), None),
            reads_metadata,
        )

    def is_within(self, devices: Set[str], tags: Set[str]) -> bool:
        is_covered = self.devices <= devices and self.tags <= tags and self.beyond is None
        return is_covered and bool(self.devices or self.tags)


@lru_cache(maxsize=1024)
def _footprint_of(definition: str) -> Footprint:
    return Footprint.of(Scene.model_validate_json(definition))


def is_current(now: Instant) -> ColumnElement[bool]:
    """The test of a `MemberRow`."""
    return or_(col(MemberRow.expires_at).is_(None), col(MemberRow.expires_at) > now)


def in_site(session: Session, caller: A, site_id: str, now: Instant) -> A:
    """The caller as it acts there. If it has no grant, it does not see the site."""
    if caller.may("create_sites"):
        site = session.get(SiteRow, site_id)
        is_its_own = site is None or site.created_by == caller.key_id
        return replace(caller, sites=frozenset([site_id])) if is_its_own else caller
    query = select(MemberRow).filter_by(site_id=site_id, user_id=caller.user_id)
    if (member := session.scalar(query.where(is_current(now)))) is None:
        return caller
    is_narrowed = (member.devices, member.tags, member.scenes) != (None, None, None)
    return replace(
        caller,
        role=cast(SiteRole, member.role),
        sites=frozenset([site_id]),
        is_member=True,
        narrowing=_narrowing_of(session, member) if is_narrowed else None,
        role_ends_at=member.expires_at or NEVER,
    )


def _tagged(site_id: str, tags: Set[str]) -> SelectOfScalar[str]:
    return select(TagRow.device_id).filter_by(site_id=site_id).where(col(TagRow.tag).in_(tags))


def among(site_id: str, named: Set[str], tags: Set[str], device_id: str) -> ColumnElement[bool]:
    """The test of a column. A tag may have more devices than a query may have parameters."""
    return or_(
        col(device_id).in_(named), col(device_id).in_(_tagged(site_id, tags).correlate(None))
    )


def _narrowing_of(session: Session, member: MemberRow) -> Narrowing:
    site_id = member.site_id
    named, tags = frozenset(member.devices or ()), frozenset(member.tags or ())
    devices = named.union(session.exec(_tagged(site_id, tags)) if tags else ())
    query = select(SceneRow.id, SceneRow.first_number, SceneRow.definition)
    query = query.filter_by(site_id=site_id, source="api")
    if member.scenes is not None:
        rows = session.exec(query.where(col(SceneRow.id).in_(member.scenes))).all()
        return Narrowing(named, tags, devices, {name: first for name, first, _ in rows}, True)
    its_use = col(UseRow.site_id) == site_id, col(UseRow.scene_id) == SceneRow.id
    query = query.where(~exists().where(*its_use, ~among(site_id, named, tags, UseRow.device_id)))

    @cache
    def has_metadata_link() -> bool:
        """A link's value is a text, and a device's own `metadata` a mapping."""
        linking = col(DeviceRow.definition).contains('"metadata":"')
        return bool(session.scalar(select(DeviceRow.id).filter_by(site_id=site_id).where(linking)))

    def is_within(definition: str) -> bool:
        footprint = _footprint_of(definition)
        is_linked = footprint.reads_metadata and has_metadata_link()
        return footprint.is_within(devices, tags) and not is_linked

    scenes = {name: first for name, first, text in session.exec(query) if is_within(text)}
    scenes |= _last_edits(session, site_id, scenes.keys(), is_within)
    return Narrowing(named, tags, devices, scenes, False)


def _last_edits(
    session: Session, site_id: str, scenes: Set[str], is_within: Callable[[str], bool]
) -> dict[str, int]:
    """The number of the latest edit of each of these scenes that once reached further."""
    versions = select(VersionRow.scene_id, VersionRow.definition).filter_by(site_id=site_id)
    versions = versions.where(col(VersionRow.scene_id).in_(scenes)).distinct()
    if not (wider := {name for name, text in session.exec(versions) if not is_within(text)}):
        return {}
    query = select(MemoryRow.key, MemoryRow.body).filter_by(site_id=site_id, kind=RowKind.SCENE)
    rows = session.exec(query.where(col(MemoryRow.key).in_(wider)))
    return {name: decode(body, type=SceneMemory).revision for name, body in rows}
