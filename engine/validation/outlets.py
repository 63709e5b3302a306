"""A site's webhooks, channels and templates, and what a notification makes of them."""

from dataclasses import dataclass, field

from cuelight.engine.model.faults import Fault, Path
from cuelight.engine.model.outlets import CHANNEL_TYPES, Channel, Outlet, Template, Webhook
from cuelight.engine.rules.measures import is_weather
from cuelight.engine.rules.messages import parse_message
from cuelight.engine.rules.references import DeviceReference
from cuelight.engine.validation.noting import noting

# Its key in a site file, and its id.
OutletKey = tuple[str, str]


@dataclass(slots=True)
class Outlets:
    all: dict[OutletKey, Outlet] = field(default_factory=dict)

    def ids(self, key: str) -> dict[str, Outlet]:
        return {name: outlet for (kind, name), outlet in self.all.items() if kind == key}

    def template(self, name: str) -> Template | None:
        found = self.all.get(("templates", name))
        return found if isinstance(found, Template) else None

    def channel(self, name: str) -> Channel | None:
        """By its id, or else the first of that type. A type needs no channel to be valid."""
        if isinstance(found := self.all.get(("channels", name)), Channel):
            return found
        if name not in CHANNEL_TYPES:
            return None
        channels = (each for each in self.all.values() if isinstance(each, Channel))
        return next((each for each in channels if each.type == name), Channel(id=name))


def check_outlet(outlet: Outlet, path: Path, faults: list[Fault]) -> tuple[Outlet, str | None]:
    """Returns it without its secret, and that."""
    if isinstance(outlet, Webhook):
        return outlet.model_copy(update={"secret": None}), outlet.secret
    if isinstance(outlet, Channel):
        return outlet.model_copy(update={"url": None}), outlet.url and outlet.url.strip()
    for key, text in (("title", outlet.title), ("message", outlet.message)):
        with noting(faults, (*path, key)):
            for each in parse_message(text or "").references():
                if isinstance(each, DeviceReference) and is_weather(each.key):
                    raise ValueError(f"only a scene reads the weather. Pass {each.text} in `with`.")
    return outlet, None
