"""How one try at a delivery ended."""

from dataclasses import dataclass
from typing import Self

from cuelight.engine.model.durations import Millis


@dataclass(frozen=True, slots=True)
class Attempt:
    # None for a success. Otherwise a word such as TIMEOUT, and a sentence that holds no secret.
    fault: str | None = None
    message: str | None = None
    # The HTTP status, if there was one.
    status: int | None = None
    retry_after: Millis = 0
    # Trying again would end the same way.
    is_hopeless: bool = False

    @classmethod
    def hopeless(cls, fault: str, message: str) -> Self:
        return cls(fault, message, is_hopeless=True)
