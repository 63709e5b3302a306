"""Remarks on scenes that are valid, but may not do what their author expects."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Literal["already_true", "past_date", "no_timezone"]
    severity: Literal["notice", "warning"]
    scenes: tuple[str, ...]
    message: str
