"""The words of health: why a scene or a device is not well, and the subjects that link the two.

A *trouble* is about a subject, such as `device/hall` or `channels/sms`, and a scene *relies* on
subjects. A scene's health is the troubles of those, so one trouble is stored once, however many
scenes it concerns.
"""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple, get_args

from cuelight.engine.model.instants import Instant

# The worst is first.
DeviceCode = Literal["missing", "offline", "stale", "problems"]
Failing = Literal[
    "runs_failing", "condition_unknown", "channel_missing", "webhook_disabled", "weather_off"
]
SceneCode = Literal[
    Failing, "device_missing", "device_offline", "device_stale", "time_unknown", "already_true"
]
DEVICE_CODES: tuple[str, ...] = get_args(DeviceCode)
SCENE_CODES: tuple[str, ...] = get_args(SceneCode)
FAILING: tuple[str, ...] = get_args(Failing)

# What lists are filtered by: a status, a reason's code, or any reason.
DeviceHealthFilter = Literal["ok", "unhealthy", DeviceCode]
SceneHealthFilter = Literal["ok", "unhealthy", "failing", "warning", SceneCode]

# The kinds of subject, beside `tag`, `product`, `channels` and `webhooks`.
DEVICE, SCENE, WEATHER = "device", "scene", "weather"
# No trouble is about it. By it a server that starts finds the sites that want to know.
SERVER_START = "start"


class Trouble(NamedTuple):
    subject: str
    code: str
    since: Instant
    detail: dict[str, Any]


def subject_of(kind: str, *names: str) -> str:
    """No id holds a slash."""
    return "/".join((kind, *names))


def scene_code(code: str) -> str:
    """What a trouble is called in a scene that it concerns."""
    return f"device_{code}" if code in DEVICE_CODES else code


def scene_status(codes: Collection[str]) -> str:
    return "ok" if not codes else "warning" if set(codes).isdisjoint(FAILING) else "failing"
