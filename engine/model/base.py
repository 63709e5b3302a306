"""What every part of the format shares: strict keys, lists of one, and kinds told by key."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from types import MappingProxyType
from typing import Annotated, Any, ClassVar, Final, Self, TypeVar, cast

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    GetCoreSchemaHandler,
    PlainSerializer,
    ValidationError,
    WrapValidator,
    model_validator,
)
from pydantic_core import CoreSchema, core_schema

from cuelight.engine.model.faults import FaultError, nearest
from cuelight.engine.model.limits import MAX_FAULTS
from cuelight.engine.model.scalars import Id, normal_id
from cuelight.engine.model.shown import Published
from cuelight.engine.wording.faults import Wrong

T = TypeVar("T")
M = TypeVar("M", bound="Model")

# A default for what nearly always stays empty, which every instance can share.
NOTHING: Final[Mapping[Any, Any]] = MappingProxyType({})

# Starts the name of a kind in the location of a pydantic error. No valid key holds it.
KIND_MARK = "\x00"
# Of the unknown keys in one mapping, so many are tried as misspellings to tell its kind.
_MOST_GUESSES = 8


@dataclass(frozen=True, slots=True)
class UnknownKey:
    """Stands in for the value of a refused key, to carry hints to its error."""

    valid: Sequence[str]


@cache
def _shared(keys: frozenset[str]) -> set[str]:
    return set(keys)


@cache
def _blank(keys: tuple[str, ...]) -> dict[str, Any]:
    """The dictionaries of one class's instances share their keys, and so do copies of them."""
    kind = type("Blank", (), {})
    # Python leaves room for 30 keys at first, and for one less with each instance.
    for instance in (kind() for _ in range(30)):
        for key in keys:
            setattr(instance, key, None)
    return cast(dict[str, Any], vars(instance))


class Model(BaseModel):
    """A part of the format: frozen, strict about its keys, and with one canonical form."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", serialize_by_alias=True, defer_build=True
    )

    # Keys that only replies carry. Ignoring them lets a client GET, edit and PUT.
    reply_keys: ClassVar[frozenset[str]] = frozenset()

    @classmethod
    @cache
    def wire_keys(cls) -> tuple[str, ...]:
        return tuple(field.alias or name for name, field in cls.model_fields.items())

    @model_validator(mode="before")
    @classmethod
    def _sort_keys(cls, raw: Any) -> Any:
        if not isinstance(raw, dict):
            return raw
        valid, kept = cls.wire_keys(), {}
        for key, value in raw.items():
            if key in valid:
                if value is not None:
                    kept[key] = value
            elif key not in cls.reply_keys:
                kept[key] = UnknownKey(valid)
                if len(kept) > MAX_FAULTS + len(valid):
                    break
        return kept

    def model_post_init(self, _: Any) -> None:
        """Shares its keys with others of its kind. They would be two thirds of its memory."""
        values = _blank(tuple(self.__dict__)).copy()
        values.update(self.__dict__)
        object.__setattr__(self, "__dict__", values)
        given = frozenset(self.__pydantic_fields_set__)
        object.__setattr__(self, "__pydantic_fields_set__", _shared(given))

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copied = super().model_copy(update=update, deep=deep)
        copied.model_post_init(None)
        return copied

    def as_data(self) -> dict[str, Any]:
        """The canonical form: what is stored, exported and compared."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def as_json(self) -> str:
        return self.model_dump_json(exclude_defaults=True)


def as_list(raw: Any) -> Any:
    return raw if isinstance(raw, list | tuple) else [raw]


def _as_word_list(raw: Any) -> Any:
    if isinstance(raw, str) and "," in raw:
        raise FaultError(Wrong.ambiguous_list(given=raw))
    return as_list(raw)


def _distinct_names(raw: Any, read: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    named = read(raw)
    if len(named) < len(raw):
        [(name, _)] = Counter(normal_id(str(name)) for name in raw).most_common(1)
        raise FaultError(Wrong.given_twice(name=name))
    return named


def _by_slices(raw: Any, read: Callable[[Any], tuple[Any, ...]]) -> tuple[Any, ...]:
    items: list[Any] = []
    for start in range(0, len(raw := as_list(raw)), MAX_FAULTS):
        try:
            items += read(raw[start : start + MAX_FAULTS])
        except ValidationError:
            # From the beginning again, so that each fault has its own index.
            return read(raw[: start + 2 * MAX_FAULTS])
    return tuple(items)


Many = Annotated[tuple[T, ...], BeforeValidator(as_list)]
# For lists that no limit bounds. One that is wrong throughout is not read to its end.
Long = Annotated[tuple[T, ...], WrapValidator(_by_slices)]
# For keys where one value is the rule and a list the exception: one is written back alone.
OneOrMore = Annotated[
    Many[T],
    PlainSerializer(lambda items: items[0] if len(items) == 1 else list(items)),
    Published(lambda listed: {"anyOf": [listed["items"], listed]}),
]
# For lists of words, which people also write as `a, b`.
Listed = Annotated[tuple[T, ...], BeforeValidator(_as_word_list)]
Named = Annotated[dict[Id, T], WrapValidator(_distinct_names)]


class Kinds:
    """Annotates a choice of models, each known by the first of its keys that a mapping has.

    A misspelt key counts as the nearest valid one, so that the error is about that key.
    """

    def __init__(self, noun: str, within: "Kinds | None" = None, needs: Sequence[str] = ()) -> None:
        """Each kind must take the keys in `needs`, and is also one of `within`."""
        self._noun, self._within, self._needs = noun, within, set(needs)
        self._keys: dict[str, type[Model]] = {}
        self._hints: dict[str, type[Model]] = {}
        self._listed: list[str] = []
        self._valid: set[str] = set()
        self._unguessed: set[str] = set()

    def kind(
        self, *keys: str, hints: Sequence[str] = (), listed: bool = True, ahead: bool = False
    ) -> Callable[[type[M]], type[M]]:
        """Registers a class. `hints` tell it only if no kind's own keys are there.

        One that also takes the key of an earlier kind has to be tried `ahead` of that, and only
        its own key tells it, spelt well.
        """

        def register(model: type[M]) -> type[M]:
            if missing := model.__abstractmethods__ | self._needs.difference(model.wire_keys()):
                lacks = ", ".join(sorted(missing))
                raise TypeError(f"the {self._noun} {model.__name__} lacks {lacks}")
            own = dict.fromkeys(keys, model)
            self._unguessed.update(keys if ahead else ())
            self._keys = {**own, **self._keys} if ahead else {**self._keys, **own}
            self._hints |= dict.fromkeys(hints, model)
            self._listed += keys if listed else ()
            self._valid.update(model.wire_keys())
            within = self._within
            return within.kind(*keys, hints=hints, listed=False)(model) if within else model

        return register

    @property
    def by_key(self) -> dict[str, type[Model]]:
        """In the order in which they are tried."""
        return self._keys | self._hints

    def keys_of(self, model: type[Model]) -> list[str]:
        return [key for key, each in self._keys.items() if each is model]

    def _tag(self, model: type[Model]) -> str:
        return f"{KIND_MARK}{self._noun} {model.__name__}"

    def _choose(self, raw: Any) -> str | None:
        if isinstance(raw, Model):
            return self._tag(type(raw))
        if not isinstance(raw, dict):
            return None
        valid = self._valid.intersection(raw)
        misspelt = islice((key for key in raw if key not in valid), _MOST_GUESSES)
        keys = valid | ({nearest(key, self._valid) for key in misspelt} - self._unguessed)
        kinds = [(key, model) for key, model in self.by_key.items() if key in keys]
        # A guess must not overrule the keys that are spelt well, as `lat` for `at` would.
        likely = (m for key, m in kinds if key in raw or valid.issubset(m.wire_keys()))
        return self._tag(next(likely, kinds[0][1])) if kinds else None

    def __get_pydantic_core_schema__(self, _: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.tagged_union_schema(
            {self._tag(model): handler.generate_schema(model) for model in self.by_key.values()},
            discriminator=self._choose,
            custom_error_type="unknown_kind",
            custom_error_message=f"this is no {self._noun}.",
            custom_error_context={"noun": self._noun, "keys": " ".join(self._listed)},
        )


def mapping_with(key: str) -> Discriminator:
    """Tells `{key: …}`, tagged SPECIAL, from any other value, tagged ORDINARY."""

    def choose(raw: Any) -> str:
        special = isinstance(raw, Model) or (isinstance(raw, dict) and key in raw)
        return SPECIAL if special else ORDINARY

    return Discriminator(choose)


def by_shape() -> Discriminator:
    """Tells any mapping, tagged SPECIAL, from any other value, tagged ORDINARY."""

    def choose(raw: Any) -> str:
        return SPECIAL if isinstance(raw, Model | dict) else ORDINARY

    return Discriminator(choose)


SPECIAL = f"{KIND_MARK}special"
ORDINARY = f"{KIND_MARK}ordinary"
