"""What a condition has read, and what came of it: the tree that `explain` shows and a run keeps."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, TypedDict, cast

from msgspec import UNSET, Struct, UnsetType, field, structs

from cuelight.engine.model.durations import Millis
from cuelight.engine.model.instants import Instant, show_instant
from cuelight.engine.model.limits import MAX_KEPT_TEXT
from cuelight.engine.model.scalars import Value, show
from cuelight.engine.model.shown import Free, Moment
from cuelight.engine.rules.scope import Truth
from cuelight.engine.wording.phrases import Phrase
from cuelight.engine.wording.runs import Detail

# A skip's message names no more values.
_MOST_TOLD = 5


def abridged(value: Any) -> Any:
    """As much of a value as a run's record keeps."""
    if not isinstance(value, str | dict | list) or len(text := show(value)) <= MAX_KEPT_TEXT:
        return value
    return f"{text[: MAX_KEPT_TEXT - 1]}…"


class HoldState(TypedDict):
    inner_result: Truth
    due_at: Moment | None


class ShownTest(TypedDict, total=False):
    """A test, with what it has read and what came of it. A `result` of null is unknown."""

    path: str
    text: str
    result: Truth
    decided: bool
    device: str
    attribute: str
    weather: str
    value: Value | None
    age_ms: Millis
    time: Moment
    last_value: Value
    forecast: list[Value]
    values: Free
    ages_ms: dict[str, Millis]
    passing: Value | None
    unknown: Value | None
    devices: "list[ShownTest]"
    parts: "list[ShownTest]"
    omitted: int
    clear: "ShownTest"
    hold: HoldState
    latched: bool


class Tested(Struct, omit_defaults=True, gc=False):
    """One test. It is stored under the short names, and shown under the long ones."""

    path: str | UnsetType = field(default=UNSET, name="p")
    text: str | UnsetType = field(default=UNSET, name="t")
    result: Truth | UnsetType = field(default=UNSET, name="r")
    # Of a part: the result of the whole is as it is because of this one.
    decided: bool | UnsetType = field(default=UNSET, name="by")
    device: str | UnsetType = field(default=UNSET, name="d")
    attribute: str | UnsetType = field(default=UNSET, name="a")
    weather: str | UnsetType = field(default=UNSET, name="w")
    value: Value | UnsetType | None = field(default=UNSET, name="v")
    # Since the value was last reported, or the weather fetched.
    age_ms: Millis | UnsetType = field(default=UNSET, name="age")
    # Of a value that has turned unknown. The age is then that of this one.
    last_value: Value | UnsetType = field(default=UNSET, name="last")
    # The hours that a forecast's value is made from.
    forecast: list[Value] | UnsetType = UNSET
    # What an expression has read, by each reference as it is written.
    values: dict[str, Any] | UnsetType = UNSET
    ages_ms: dict[str, Millis] | UnsetType = UNSET
    # The counts of a tag's devices, and some of those that have decided.
    passing: Value | UnsetType | None = UNSET
    unknown: Value | UnsetType | None = UNSET
    devices: "list[Tested] | UnsetType" = UNSET
    parts: "list[Tested] | UnsetType" = UNSET
    # How many of its parts, or of the devices that have decided, are left out.
    omitted: int | UnsetType = UNSET
    clear: "Tested | UnsetType" = UNSET
    hold: HoldState | UnsetType = UNSET
    latched: bool | UnsetType = UNSET

    def as_data(self, read_at: Instant) -> ShownTest:
        data = {name: each for name, each in structs.asdict(self).items() if each is not UNSET}
        for name in data.keys() & {"parts", "devices"}:
            data[name] = [each.as_data(read_at) for each in data[name]]
        if self.clear:
            data["clear"] = self.clear.as_data(read_at)
        if self.age_ms is not UNSET:
            data["time"] = show_instant(read_at - self.age_ms)
        return cast(ShownTest, data)

    def deciding(self) -> Iterator["Tested"]:
        """The leaves that its result is owed to."""
        if self.parts is UNSET:
            yield from self.devices or [self]
        for part in self.parts or ():
            yield from part.deciding() if part.decided else ()

    def in_words(self) -> Phrase | None:
        """The values that have decided, as a sentence. None if it has read none."""
        read = dict[Phrase | str, Any]()
        for leaf in self.deciding():
            read.update((leaf.values or {}).items())
            if leaf.value is UNSET:
                continue
            if leaf.device or leaf.weather:
                read[f"{leaf.device or 'weather'} {leaf.attribute or leaf.weather}"] = leaf.value
            elif isinstance(leaf.value, str):
                moment = datetime.fromisoformat(leaf.value)
                read[Detail.the_time()] = f"{moment:%H:%M on %a %Y-%m-%d}"
            else:
                read[Detail.the_suns_height()] = leaf.value
        told = [(name, Detail.no_reading() if v is None else show(v)) for name, v in read.items()]
        if not told:
            return None
        if self.value is not UNSET and not self.values:
            values = [told[0][1]]
        else:
            values = [Detail.value_of(value=v, subject=name) for name, v in told[:_MOST_TOLD]]
            if told[_MOST_TOLD:] or (self.devices and self.omitted):
                values.append(Detail.and_more())
        is_early = self.hold and self.hold["inner_result"] and not self.result
        return (Detail.it_read_briefly if is_early else Detail.it_read)(values=values)


class TestsRead(Struct, array_like=True, omit_defaults=True, gc=False):
    """The tests of an `if` or a `while`, as a run has read them."""

    at: Instant
    tests: list[Tested]
    omitted: int = 0
