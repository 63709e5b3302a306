"""Tasmota's topics, and its way of writing reports and commands."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.json import encode

from cuelight.engine.model.devices import TASMOTA_PREFIX
from cuelight.engine.model.scalars import show

_REPORTS = (("tele", "STATE"), ("tele", "SENSOR"), ("stat", "RESULT"))
_RELAY = re.compile(r"POWER\d*")
_SHUTTER = re.compile(r"Shutter(\d+)\.(Position|Tilt)")
# Strings are matched too, so that a word inside one is left alone.
_STRING_OR_NO_NUMBER = re.compile(rb'("(?:[^"\\]|\\.?)*+"?)|-?\b(?:nan|inf)\b', re.DOTALL)


def report_topics(base: str, attributes: Iterable[str]) -> list[str]:
    relays = [("stat", name) for name in attributes if _RELAY.fullmatch(name)]
    return [
        f"{base.replace(TASMOTA_PREFIX, prefix)}/{leaf}" for prefix, leaf in (*_REPORTS, *relays)
    ]


def relay_of(topic: str) -> str | None:
    """The attribute whose bare value comes on this topic."""
    leaf = topic.rpartition("/")[2]
    return leaf if _RELAY.fullmatch(leaf) else None


def repaired(payload: bytes) -> bytes:
    """Old firmware writes a failed reading as a bare `nan`, which no JSON reader takes."""
    return _STRING_OR_NO_NUMBER.sub(lambda match: match[1] or b"NaN", payload)


def read_values(values: dict[str, Any]) -> dict[str, Any]:
    if values.get("Command") in ("Unknown", "Error"):
        raise ValueError("the device refused a command. Check its name and its value.")
    return values


def write_order(order: Mapping[str, Any]) -> tuple[str, bytes]:
    """The last level of the topic, and the payload."""
    words = {_command_name(name): _word(value) for name, value in order.items()}
    if len(words) == 1:
        [(name, word)] = words.items()
        return name, word.encode()
    if any(";" in word for word in words.values()):
        # In a backlog, the rest of that value would run as a command of its own.
        return "json", encode(words)
    return "Backlog", "; ".join(f"{name} {word}" for name, word in words.items()).encode()


def _command_name(attribute: str) -> str:
    shutter = _SHUTTER.fullmatch(attribute)
    return f"Shutter{shutter[2]}{shutter[1]}" if shutter else attribute


def _word(value: Any) -> str:
    if isinstance(value, dict):
        return ",".join(map(_word, value.values()))
    if isinstance(value, bool):
        return "ON" if value else "OFF"
    return show(value)
