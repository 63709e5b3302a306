"""Explaining a scene at a past moment, by a replay of the time before it."""

from collections.abc import Iterable
from itertools import chain
from typing import TypedDict, cast

from msgspec.json import decode
from sqlmodel import Session, col, select

from cuelight.engine.model.durations import DAY
from cuelight.engine.model.faults import invalid
from cuelight.engine.model.instants import NEVER, Instant, show_instant
from cuelight.engine.simulation.strays import Strays
from cuelight.engine.site import Changes, NoSceneThen, Run, SceneThen, Site
from cuelight.engine.site.history import Entry
from cuelight.engine.wording.faults import Wrong
from cuelight.runtime.base.errors import BadRequestError, NotFoundError
from cuelight.runtime.base.replies import RunOutline, run_outline
from cuelight.runtime.history.replays import Replays
from cuelight.runtime.store.history.reading import snapshot_for
from cuelight.runtime.store.tables import RunRow, SceneRow

# Unless it is asked to, it looks back over so long, and on a busy site over about so many inputs.
LOOK_BACK, LOOK_BACK_ENTRIES = DAY, 200_000


class _RunsAround(TypedDict):
    run_before: RunOutline | None
    run_after: RunOutline | None


class PastExplanation(SceneThen, _RunsAround):
    """Why a scene was or was not running at a past moment."""


class PastAbsence(NoSceneThen, _RunsAround):
    """The scene, or that member of it, did not exist at that moment."""


async def explain(
    replays: Replays,
    site_id: str,
    scene_id: str,
    member: str | None,
    at: Instant,
    since: Instant | None,
) -> PastExplanation | PastAbsence:
    read = replays.database.read
    if since is not None and since > at:
        raise invalid(Wrong.since_after_at(), "since")
    async with replays.admit(site_id) as replay:
        start = await read(_usual_start, site_id, at) if since is None else since
        recording = await replays.recording(site_id, start, at + 1)
        if recording is None or recording.starts_at > at:
            raise _no_history(recording.starts_at if recording else None)

        def play() -> tuple[SceneThen | NoSceneThen, Run | None, Site, int]:
            site, begin = replays.start_of(recording), max(start, recording.starts_at)
            entries = (strays := Strays(site)).fit(replay.entries(recording))
            return *_play(site, entries, scene_id, member, begin, at), site, strays.lead

        data, last_run, site, lead = await replay.run(play)
    if data["scene"] is None and not await read(_exists, site_id, scene_id):
        raise NotFoundError("scene", scene_id)
    before, after = await read(_around, site_id, scene_id, member, site.last_number - lead, at)
    # A record that has gone on counting skips no longer says what this one read.
    if last_run and after and not lead and after.number == last_run.number:
        before = last_run
    earlier, later = (run_outline(site.token, run) if run else None for run in (before, after))
    return cast(PastExplanation | PastAbsence, {**data, "run_before": earlier, "run_after": later})


def _no_history(starts_at: Instant | None) -> BadRequestError:
    if starts_at is None:
        return BadRequestError("no_history", "This site has no history. See KEEP_HISTORY.")
    message = f"The history does not reach back so far: it begins at {show_instant(starts_at)}."
    return BadRequestError("no_history", message, begins_at=show_instant(starts_at))


def _usual_start(session: Session, site_id: str, at: Instant) -> Instant:
    early, late = (snapshot_for(session, site_id, each) for each in (at - LOOK_BACK, at))
    if early is None or late is None:
        return at
    is_busy = late.number - early.number > LOOK_BACK_ENTRIES
    return max(at - LOOK_BACK, late.at if is_busy else 0)


def _play(
    site: Site,
    entries: Iterable[Entry],
    scene_id: str,
    member: str | None,
    since: Instant,
    at: Instant,
) -> tuple[SceneThen | NoSceneThen, Run | None]:
    def take(entry: Entry) -> Changes | None:
        site.replay(entry)
        return site.take_changes() if site.changes.runs else None

    entries = iter(entries)
    for entry in entries:
        if entry.at >= since:
            entries = chain([entry], entries)
            break
        take(entry)
    hindsight = site.hindsight(scene_id, member, since)
    for entry in entries:
        hindsight.follow(entry, take(entry))
    return hindsight.explain(at), hindsight.last_run


def _exists(session: Session, site_id: str, scene_id: str) -> bool:
    return session.scalar(select(SceneRow.id).filter_by(site_id=site_id, id=scene_id)) is not None


def _around(
    session: Session, site_id: str, scene_id: str, member: str | None, number: int, at: Instant
) -> tuple[Run | None, Run | None]:
    """The stored runs on either side of a moment, by which the site had drawn about that number."""
    its, position = {"site_id": site_id, "scene_id": scene_id}, col(RunRow.number)
    its |= {"member_id": member} if member else {}
    later = select(position).filter_by(**its).where(position > number, RunRow.started_at > at)
    edge = session.scalar(later.order_by(position).limit(1)) or NEVER
    own = select(RunRow.body).filter_by(**its).limit(1)
    sides = (
        own.where(position < edge).order_by(position.desc()),
        own.where(position >= edge).order_by(position),
    )
    before, after = (
        decode(body, type=Run) if body else None for body in map(session.scalar, sides)
    )
    return before, after
