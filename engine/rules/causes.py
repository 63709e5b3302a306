"""The path of causes that led to a run, as much of it as the loop guard needs."""

from msgspec import Struct, structs

from cuelight.engine.model.durations import SECOND, Millis

# A lap that holds this much written delay, or `for`, is meant. Slow devices do not count.
PACED = SECOND

# By scene, and by fingerprint: its tight laps on this path, and the written time since the last.
# The latest is last. None is changed in place, as several runs may share it.
Laps = dict[str, tuple[int, Millis]]

# Starts a fingerprint. No id holds it.
FINGERPRINT = "#"
# Among the laps of a path that began with a press or an event, until the path is paced.
PRESSED = f"{FINGERPRINT}pressed"


class Cause(Struct, frozen=True, omit_defaults=True, gc=False):
    """The run whose command led to a report."""

    run: int
    scene: str
    # The first run in the chain of causes.
    chain: int
    laps: Laps = {}
    # That of the chain's first trigger.
    trace: int | None = None

    def after(self, length: Millis) -> "Cause":
        return structs.replace(self, laps=paced(self.laps, length))


def paced(laps: Laps, length: Millis) -> Laps:
    return {key: (n, since + length) for key, (n, since) in laps.items() if since + length < PACED}


def scenes_on(laps: Laps) -> list[str]:
    return list(dict.fromkeys(key.partition("#")[0] for key in laps if key[0] != FINGERPRINT))
