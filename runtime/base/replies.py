"""What several features show in their replies: times, runs and the state of a device."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, TypedDict, TypeVar, cast

from cuelight.engine.model.findings import ShownFinding
from cuelight.engine.model.instants import Instant, show_instant
from cuelight.engine.model.scalars import Value
from cuelight.engine.model.shown import Free, Moment
from cuelight.engine.rules.scope import Firing
from cuelight.engine.site import NOTICES, DeviceMemory, Run, RunStatus, problems_of, public_id

# For what stores or passes on a reply of any type.
AnyReply = Mapping[str, Any]
R = TypeVar("R", bound=AnyReply)


class Judged(TypedDict):
    findings: list[ShownFinding]
    analysis: Literal["pending", "complete"]


class MaybeJudged(TypedDict, total=False):
    """The reply to a save has these, if the save has led to findings."""

    findings: list[ShownFinding]
    analysis: Literal["pending", "complete"]


class RunSummary(TypedDict):
    id: str
    status: RunStatus
    shadow: bool
    result_code: str | None
    result_message: str | None
    result_params: Free | None
    started_at: Moment
    ended_at: Moment | None


class _TriggerDetails(TypedDict, total=False):
    id: str
    path: str
    device: str
    attribute: str
    value: Value
    previous: Value
    threshold: float
    event: str
    data: Free
    context: Free
    due_at: Moment
    time: Moment


class RunTrigger(_TriggerDetails):
    """What started a run."""

    type: str
    by_scene: bool


class RunOutline(RunSummary):
    member: str | None
    count: int
    trigger: RunTrigger


class AttributeState(TypedDict):
    value: Value | None
    time: Moment
    stale: NotRequired[bool]
    last_value: NotRequired[Value | None]


class DeviceProblem(TypedDict):
    kind: str
    attribute: str | None
    message: str
    time: Moment
    # Of an undeclared key, the attribute's type that would suit its value.
    type: str | None


class DeviceProblems(TypedDict):
    malformed: int
    unreadable: int
    undeclared: int
    outdated: int
    current: list[DeviceProblem]
    last: DeviceProblem | None


class DeviceState(TypedDict):
    state: dict[str, AttributeState]
    last_seen_at: Moment | None
    problems: DeviceProblems


def show_time(instant: Instant | None) -> str | None:
    return None if instant is None else show_instant(instant)


def run_summary(token: str, run: Run) -> RunSummary:
    # The core notes a code as soon as it knows one, but a run has its result when it has ended.
    ended = run.status != "running"
    return {
        "id": public_id(token, run.number),
        "status": run.status,
        "shadow": run.is_shadow,
        "result_code": run.code if ended else None,
        "result_message": run.message if ended else None,
        "result_params": run.params if ended else None,
        "started_at": show_instant(run.started_at),
        "ended_at": show_time(run.ended_at),
    }


def show_trigger(trigger: Firing) -> RunTrigger:
    keys = ("id", "path", "device", "attribute", "value", "previous", "threshold", "event", "data")
    shown = {key: getattr(trigger, key) for key in (*keys, "context")}
    shown |= {"due_at": show_time(trigger.due_at), "time": show_time(trigger.time)}
    known = {key: value for key, value in shown.items() if value is not None}
    return {"type": trigger.kind, "by_scene": trigger.by_scene, **cast(_TriggerDetails, known)}


def run_outline(token: str, run: Run) -> RunOutline:
    trigger = show_trigger(run.trigger)
    return {**run_summary(token, run), "member": run.member, "count": run.count, "trigger": trigger}


def show_state(memory: DeviceMemory) -> DeviceState:
    state: dict[str, AttributeState] = {}
    for name, (value, time) in memory.values.items():
        state[name] = {"value": value, "time": show_instant(time)}
        if name in memory.stale:
            state[name] |= {"value": None, "stale": True, "last_value": value}
    current: list[DeviceProblem] = [
        {
            "kind": kind,
            "attribute": name,
            "message": message,
            "time": show_instant(at),
            "type": suited,
        }
        for kind, name, message, at, suited in sorted(
            problems_of(memory), key=lambda each: -each.at
        )
    ]
    return {
        "state": state,
        "last_seen_at": show_time(memory.seen_at),
        "problems": {
            "malformed": memory.malformed,
            "unreadable": memory.unreadable,
            "undeclared": memory.undeclared,
            "outdated": memory.outdated,
            "current": current,
            "last": next((each for each in current if each["kind"] not in NOTICES), None),
        },
    }
