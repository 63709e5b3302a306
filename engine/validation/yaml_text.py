"""YAML 1.2, read so that text stays as it was typed.

A loader would turn `0042`, `+905550000000` and `400000011E08` into numbers, and no later step
could get the text back. So the data is built from the parser's events: a plain scalar becomes a
number only if that number prints as the same text. Whatever expects a number reads the rest.
"""

import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from cuelight.engine.model.faults import Fault, InvalidError, Path, invalid, quote
from cuelight.engine.model.limits import MAX_ALIASED_VALUES, MAX_NESTING
from cuelight.engine.model.scalars import Unquoted, as_number

TOO_DEEP = f"over the limit of {MAX_NESTING} levels of nesting."

_WORDS: dict[str, Any] = dict.fromkeys(("", "~", "null", "Null", "NULL"))
_WORDS |= {"true": True, "false": False}
_WORDS |= {w: Unquoted.of(w, w[0] == "T") for w in ("True", "TRUE", "False", "FALSE")}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,17})\.[0-9]+")
_NUMBER_TAGS = ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float")
_QUOTE_IT = "Put the text in quotes"
# Text that is pasted from a web page brings these, and they cannot be seen.
_NO_BREAK_SPACE = "\xa0".encode()


def read_decimal(text: str) -> float | Unquoted:
    number = float(text)
    return number if repr(number) == text else Unquoted.of(text, number)


def read_yaml(content: bytes) -> tuple[Any, dict[Path, int]]:
    """The data, and the line of each path in it."""
    try:
        builder = _Builder(YAML(typ="safe", pure=True).parse(content))
        return builder.document(), builder.lines
    except MarkedYAMLError as error:
        raise _explain(error, content) from None
    except ReaderError as error:
        raise invalid(
            f"character {error.position} cannot be read: {error.reason}. Save the file as UTF-8."
        ) from None
    except (AssertionError, ValueError) as error:
        # ruamel asserts on an unknown %YAML version, and lets a bad \U escape through.
        raise invalid(f"not valid YAML: {error}.") from None


def _explain(error: MarkedYAMLError, content: bytes) -> InvalidError:
    problem, mark = str(error.problem), error.problem_mark
    if "'\\t'" in problem:
        hint = "Indent with spaces, not tabs."
    elif "mapping values" in problem:
        hint = f'{_QUOTE_IT} if it holds ": ", as in log: "Alarm: hot". If not, check the indent.'
    elif "quoted scalar" in str(error.context):
        mark, hint = error.context_mark, "Close the quotes, or use single ones around a backslash."
    elif "flow" in str(error.context):
        mark = error.context_mark
        hint = f"Close each bracket. {_QUOTE_IT} if it holds one of , : [ ] {{ }}."
    else:
        hint = f'Check the indent. {_QUOTE_IT} if it starts with one of * & ! % @ ` " {{ [.'
    if (index := content.find(_NO_BREAK_SPACE)) >= 0:
        line = content.count(b"\n", 0, index) + 1
        hint += f" Line {line} holds a no-break space, which YAML does not take for a space."
    return invalid(f"not valid YAML: {problem}. {hint}", line=mark.line + 1)


class _Builder:
    def __init__(self, stream: Iterator[Any]) -> None:
        self.lines: dict[Path, int] = {}
        self._stream = stream
        self._faults: list[Fault] = []
        # Each anchor's data, with how many values it stands for and how deep they go.
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = self._aliased = self._deepest = 0

    def document(self) -> Any:
        data = None
        for event in self._stream:
            if isinstance(event, events.NodeEvent):
                if data is None:
                    self.lines[()] = _line(event)
                    data = self._node(event, ())
                elif self._node(event, ()) is not None:
                    raise invalid("a file holds one document. Remove the ---.", line=_line(event))
        if self._faults:
            raise InvalidError(self._faults)
        return data

    def _fault(self, event: Any, path: Path, message: str) -> None:
        self._faults.append(Fault(path, message, _line(event)))

    def _reach(self, event: Any, depth: int) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > MAX_NESTING:
            raise invalid(TOO_DEEP, line=_line(event))

    def _node(self, event: Any, path: Path) -> Any:
        if isinstance(event, events.AliasEvent):
            return self._alias(event, path)
        values, deepest, self._deepest = self._values, self._deepest, 0
        self._values += 1
        self._reach(event, len(path))
        if event.tag is not None and not event.tag.startswith("tag:yaml.org"):
            self._fault(event, path, f"YAML reads {event.tag} as a tag. {_QUOTE_IT}.")
        data: Any
        if isinstance(event, events.MappingStartEvent):
            data = self._mapping(path)
        elif isinstance(event, events.SequenceStartEvent):
            data = self._sequence(path)
        else:
            data = _scalar(event)
        if event.anchor is not None:
            self._anchors[event.anchor] = data, self._values - values, self._deepest - len(path)
        self._deepest = max(self._deepest, deepest)
        return data

    def _alias(self, event: Any, path: Path) -> Any:
        if event.anchor not in self._anchors:
            message = f"YAML reads *{event.anchor} as an alias, and it has no anchor. {_QUOTE_IT}."
            raise invalid(message, *path, line=_line(event))
        data, values, depth = self._anchors[event.anchor]
        self._reach(event, len(path) + depth)
        self._values += values
        self._aliased += values
        if self._aliased > MAX_ALIASED_VALUES:
            message = f"over the limit of {MAX_ALIASED_VALUES:,} values repeated by aliases."
            raise invalid(message, *path, line=_line(event))
        return data

    def _sequence(self, path: Path) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._stream), events.SequenceEndEvent):
            self.lines[(*path, len(items))] = _line(event)
            items.append(self._node(event, (*path, len(items))))
        return items

    def _mapping(self, path: Path) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(self._stream), events.MappingEndEvent):
            if not isinstance(event, events.ScalarEvent):
                message = f'a key must be text. {_QUOTE_IT} if it starts with {{{{: "{{{{ … }}}}".'
                raise invalid(message, *path, line=_line(event))
            key = _text(event)
            self.lines[(*path, key)] = _line(event)
            value = self._node(next(self._stream), (*path, key))
            bases = value if isinstance(value, list) else [value]
            if key == "<<" and not event.style and all(isinstance(base, dict) for base in bases):
                merged = {k: v for base in reversed(bases) for k, v in base.items()} | merged
            elif key in mapping:
                self._fault(event, (*path, key), "this key is given twice.")
            else:
                mapping[key] = value
        return merged | mapping


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _text(event: Any) -> str:
    try:
        # JSON spells a character beyond U+FFFF as two escapes, which ruamel leaves apart.
        return str(event.value.encode("utf-16", "surrogatepass").decode("utf-16"))
    except UnicodeDecodeError:
        half = quote(ascii(event.value))
        raise invalid(f"{half} holds half of a surrogate pair.", line=_line(event)) from None


def _scalar(event: Any) -> Any:
    text = _text(event)
    if event.tag in _NUMBER_TAGS and (number := as_number(text)) is not None:
        return int(text) if event.tag.endswith("int") else float(number)
    if event.style or event.tag == "tag:yaml.org,2002:str":
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    return read_decimal(text) if _DECIMAL.fullmatch(text) else _WORDS.get(text, text)
