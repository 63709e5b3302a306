"""What an action reads, apart from its conditions."""

from collections.abc import Iterable, Iterator

from cuelight.engine.model.actions import (
    Action,
    Broadcast,
    Call,
    Computed,
    Delay,
    Log,
    Notify,
    Post,
    Send,
    Wait,
)
from cuelight.engine.rules.expressions import parse_expression
from cuelight.engine.rules.messages import parse_message
from cuelight.engine.rules.references import Reference


def references_of(action: Action) -> Iterator[Reference]:
    values: Iterable[object] = ()
    match action:
        case Send() | Broadcast():
            values = (action.set or action.with_).values()
        case Notify():
            values = action.with_.values()
            for text in filter(None, (*action.to, action.title, action.message)):
                yield from parse_message(text).references()
        case Call() | Post():
            values = action.with_.values()
        case Delay():
            values = (action.delay,)
        case Wait():
            values = (action.timeout,)
        case Log():
            yield from parse_message(action.log).references()
    for value in values:
        if isinstance(value, Computed):
            yield from parse_expression(value.expr).references.values()
