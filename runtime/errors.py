"""Why a request was refused. Each has a stable code; the API gives each kind its status."""

from typing import Any

from cuelight.engine.model.faults import quote


class RefusalError(Exception):
    def __init__(self, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.code, self.details = code, details


class NotFoundError(RefusalError):
    def __init__(self, noun: str, name: object) -> None:
        super().__init__("not_found", f"There is no {noun} {quote(name)}.")


class BadRequestError(RefusalError):
    pass


class ForbiddenError(RefusalError):
    def __init__(self, message: str, code: str = "forbidden") -> None:
        super().__init__(code, message)


class TooOftenError(RefusalError):
    pass


class ConflictError(RefusalError):
    pass


class OutdatedError(RefusalError):
    def __init__(self) -> None:
        super().__init__("precondition_failed", "It has changed since you read it. Read it again.")


class UnavailableError(RefusalError):
    """Nothing was applied, so the request can be sent again."""


class StartupError(Exception):
    """The message is for the operator."""
