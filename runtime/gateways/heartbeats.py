"""What a heartbeat may say, and the status that follows from it."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from msgspec import Struct, defstruct, structs

from cuelight.engine.model.durations import DAY, MINUTE
from cuelight.engine.model.faults import quote
from cuelight.engine.model.instants import NEVER, Instant
from cuelight.engine.model.scalars import UNPRINTABLE
from cuelight.runtime.base.errors import BadRequestError

_Status = Literal["running", "waiting", "maintenance", "stopped"]
REPORTED = get_args(_Status)
COUNTS = ("round", "total_rounds", "active_workers")
LENGTHS = {"protocol": 10, "version": 30, "message": 120}
# Beyond it, a JSON number is not exact everywhere.
COUNT_LIMIT = 2**53

_PUNCTUAL, _REMEMBERED = 15 * MINUTE, DAY


class Heartbeat(Struct, frozen=True, forbid_unknown_fields=True):
    status: _Status
    round: int | None = None
    total_rounds: int | None = None
    active_workers: int | None = None
    protocol: str | None = None
    version: str | None = None
    message: str | None = None


@dataclass(frozen=True, slots=True)
class Language:
    """The words of a heartbeat's language, where they differ from the English ones."""

    fields: dict[str, str] = field(default_factory=dict)
    words: dict[str, str] = field(default_factory=dict)

    def translate(self, word: str) -> str:
        return self.words.get(word, word)


_TURKISH_FIELDS = ("durum", "tur", "toplam_tur", "aktif_isci", "protokol", "surum", "mesaj")
ENGLISH = Language()
TURKISH = Language(
    dict(zip(Heartbeat.__struct_fields__, _TURKISH_FIELDS, strict=True)),
    {
        "running": "calisiyor",
        "waiting": "bekliyor",
        "maintenance": "bakimda",
        "stopped": "durdu",
        "online": "cevrimici",
        "delayed": "gecikmeli",
        "unknown": "bilinmiyor",
        "unknown_field": "bilinmeyen_alan",
        "invalid": "gecersiz",
        "not_approved": "onayli_degil",
    },
)
TurkishHeartbeat = defstruct(
    "TurkishHeartbeat",
    [("status", Literal[tuple(map(TURKISH.translate, REPORTED))])]
    + [(each.name, each.type, each.default) for each in structs.fields(Heartbeat)[1:]],
    rename=TURKISH.fields,
    forbid_unknown_fields=True,
)


def read_heartbeat(raw: dict[str, Any], language: Language) -> Heartbeat:
    ours = {language.fields.get(name, name): name for name in Heartbeat.__struct_fields__}
    statuses = {language.translate(status): status for status in REPORTED}
    for key in raw:
        if key not in ours:
            message = f"A heartbeat has no field {quote(key)}. Known: {', '.join(ours)}."
            raise BadRequestError(language.translate("unknown_field"), message)
    values = {}
    for key, name in ours.items():
        value = values[name] = raw.get(key)
        if name == "status":
            wanted = f"one of {', '.join(statuses)}"
            is_valid = isinstance(value, str) and value in statuses
        elif name in COUNTS:
            wanted = "a whole number, 0 or more"
            is_valid = value is None or (type(value) is int and 0 <= value < COUNT_LIMIT)
        else:
            wanted = f"text of up to {LENGTHS[name]} characters"
            is_valid = value is None or (type(value) is str and len(value) <= LENGTHS[name])
            values[name] = UNPRINTABLE.sub(" ", value) if isinstance(value, str) else value
        if not is_valid:
            message = f"`{key}` must be {wanted}, not {quote(value)}."
            raise BadRequestError(f"{language.translate('invalid')}_{key}", message)
    return Heartbeat(**values | {"status": statuses[str(values["status"])]})  # type: ignore[arg-type]


def status_of(
    beat: Heartbeat | None, heard_at: Instant | None, now: Instant
) -> tuple[str, Instant]:
    """What is shown, and when silence will change that."""
    if beat is None or heard_at is None or now > heard_at + _REMEMBERED:
        return "unknown", NEVER
    if beat.status in ("maintenance", "stopped"):
        return beat.status, heard_at + _REMEMBERED + 1
    if now > heard_at + _PUNCTUAL:
        return "delayed", heard_at + _REMEMBERED + 1
    return "online", heard_at + _PUNCTUAL + 1
