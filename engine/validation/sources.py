"""A file or a request's body, read into plain data."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from cuelight.engine.model.faults import Fault, InvalidError, Path, invalid, quote
from cuelight.engine.model.limits import MAX_JSON_BYTES, MAX_NESTING, MAX_YAML_BYTES, MIB
from cuelight.engine.validation.yaml_text import TOO_DEEP, read_decimal, read_yaml


@dataclass(frozen=True, slots=True)
class Source:
    data: Any
    lines: dict[Path, int] = field(default_factory=dict)

    @contextmanager
    def placing_faults(self) -> Iterator[None]:
        """Gives the faults raised inside their path as the author wrote it, and their line."""
        try:
            yield
        except InvalidError as error:
            raise InvalidError(self.place(error.faults)) from None

    def place(self, faults: Iterable[Fault]) -> list[Fault]:
        placed = []
        for fault in faults:
            path = known = _as_written(self.data, fault.path)
            while known and known not in self.lines:
                known = known[:-1]
            placed.append(replace(fault, path=path, line=fault.line or self.lines.get(known)))
        return sorted(dict.fromkeys(placed), key=lambda fault: fault.line or 0)


def _as_written(data: Any, path: Path) -> Path:
    """Drops the index of each item that stands alone where a list is expected."""
    written: list[str | int] = []
    for part in path:
        if isinstance(part, int) and not isinstance(data, list):
            continue
        written.append(part)
        if isinstance(part, int):
            data = data[part] if part < len(data) else None
        else:
            data = data.get(part) if isinstance(data, dict) else None
    return tuple(written)


def size_limit(is_json: bool) -> int:
    return MAX_JSON_BYTES if is_json else MAX_YAML_BYTES


def read_source(content: bytes, *, is_json: bool) -> Source:
    if len(content) > (limit := size_limit(is_json)):
        hint = "" if is_json else f" As JSON, a site may have {MAX_JSON_BYTES // MIB} MiB."
        raise invalid(f"over the limit of {limit // MIB} MiB for a file.{hint}")
    return Source(_read_json(content)) if is_json else Source(*read_yaml(content))


def _read_json(content: bytes) -> Any:
    try:
        data = json.loads(content, object_pairs_hook=_distinct_keys, parse_float=read_decimal)
    except json.JSONDecodeError as error:
        problem = f"not valid JSON at column {error.colno}: {error.msg}."
        raise invalid(problem, line=error.lineno) from None
    except UnicodeDecodeError as error:
        raise invalid(f"byte {error.start} is not UTF-8. Save the file as UTF-8.") from None
    except RecursionError:
        raise invalid(TOO_DEEP) from None
    except ValueError:
        raise invalid("a number has too many digits.") from None
    _refuse_unstorable(data, ())
    return data


def _distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        where = f" in {quote(mapping['id'])}" if "id" in mapping else ""
        raise invalid(f"the key {quote(key)} is given twice{where}.")
    return mapping


_SURROGATE = re.compile("[\ud800-\udfff]")


def _refuse_unstorable(data: Any, path: Path) -> None:
    """JSON can nest without end, and can spell half a character, which no database holds."""
    if len(path) > MAX_NESTING:
        raise invalid(TOO_DEEP, *path[:4])
    if isinstance(data, str):
        if not data.isascii() and _SURROGATE.search(data):
            raise invalid("the text holds half of a Unicode surrogate pair.", *path)
    elif isinstance(data, dict):
        for key, value in data.items():
            _refuse_unstorable(key, path)
            _refuse_unstorable(value, (*path, key))
    elif isinstance(data, list):
        for index, value in enumerate(data):
            _refuse_unstorable(value, (*path, index))
