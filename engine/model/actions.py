"""Actions."""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Field, Tag, model_validator

from cuelight.engine.model.base import (
    ORDINARY,
    SPECIAL,
    Kinds,
    Many,
    Model,
    Named,
    OneOrMore,
    mapping_with,
)
from cuelight.engine.model.conditions import Condition, Trigger
from cuelight.engine.model.durations import Duration, Span
from cuelight.engine.model.faults import Path
from cuelight.engine.model.scalars import Data, DeviceId, Id, Scalar, Text, Whole


class Computed(Model):
    """A value that is worked out when its action is due."""

    expr: Text


_Computed = Annotated[Computed, Tag(SPECIAL)]
Argument = Annotated[_Computed | Annotated[Scalar, Tag(ORDINARY)], mapping_with("expr")]
FreeArgument = Annotated[_Computed | Annotated[Data, Tag(ORDINARY)], mapping_with("expr")]
Length = Annotated[_Computed | Annotated[Duration, Tag(ORDINARY)], mapping_with("expr")]


class Order(Model):
    """What to tell a device: values to set, or a command with its parameters."""

    set: Named[Argument] | None = None
    command: Id | None = None
    with_: Named[Argument] = Field({}, alias="with")
    expires_after: Span | None = None

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if (self.set is None) == (self.command is None):
            raise ValueError("give either `set` or `command`.")
        if self.set is not None and self.with_:
            raise ValueError("`with` belongs to `command`, not to `set`.")
        if self.set == {}:
            raise ValueError("`set` names no attribute.")
        return self


class _Addressed(Model):
    devices: OneOrMore[DeviceId] = Field(alias="device")


class Send(Order, _Addressed):
    """An order for one device or several."""


class _Tagged(Model):
    tag: Id
    spread: Span | None = None


class Broadcast(Order, _Tagged):
    """An order for every device with a tag."""


class Delay(Model):
    delay: Length


class Wait(Model):
    wait: Trigger
    timeout: Length | None = None
    else_: "Many[Action]" = Field((), alias="else")


class Branch(Model):
    if_: Many[Condition] = Field(alias="if")
    then: "Many[Action]" = ()
    else_: "Many[Action]" = Field((), alias="else")


class Repeat(Model):
    repeat: Whole
    while_: Many[Condition] = Field((), alias="while")
    do: "Many[Action]"


class Stop(Model):
    stop: Text


class Call(Model):
    run: Id
    with_: dict[str, FreeArgument] = Field({}, alias="with")


class Enable(Model):
    enable: Id


class Disable(Model):
    disable: Id
    snooze: Span | None = Field(None, alias="for")


class Notify(Model):
    notify: Id
    to: OneOrMore[Text] = ()
    title: Text | None = None
    message: Text | None = None
    template: Id | None = None
    digest: Span | None = None
    with_: dict[str, FreeArgument] = Field({}, alias="with")

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if (self.message is None) == (self.template is None):
            raise ValueError("give either `message` or `template`.")
        return self


class Post(Model):
    webhook: Id
    with_: dict[str, FreeArgument] = Field({}, alias="with")


class Log(Model):
    log: Text


Action = Annotated[
    Send
    | Broadcast
    | Delay
    | Wait
    | Branch
    | Repeat
    | Stop
    | Call
    | Enable
    | Disable
    | Notify
    | Post
    | Log,
    Kinds(
        "action",
        "a mapping with device, tag, notify, webhook, log, delay, wait, if, repeat, stop, run, "
        "enable or disable",
        {
            "notify": Notify,
            "webhook": Post,
            "tag": Broadcast,
            "device": Send,
            "delay": Delay,
            "wait": Wait,
            "repeat": Repeat,
            "stop": Stop,
            "run": Call,
            "enable": Enable,
            "disable": Disable,
            "log": Log,
            "if": Branch,
            "set": Send,
            "command": Send,
            "do": Repeat,
            "then": Branch,
        },
    ),
]


def blocks_of(action: Action) -> dict[str, tuple[Action, ...]]:
    """The lists of actions directly inside this one, by key."""
    match action:
        case Branch():
            return {"then": action.then, "else": action.else_}
        case Wait():
            return {"else": action.else_}
        case Repeat():
            return {"do": action.do}
    return {}


def walk(block: tuple[Action, ...], path: Path) -> Iterator[tuple[Path, Action]]:
    """Every action in a block, however deep, with its path."""
    for index, action in enumerate(block):
        yield (*path, index), action
        for key, inner in blocks_of(action).items():
            yield from walk(inner, (*path, index, key))
