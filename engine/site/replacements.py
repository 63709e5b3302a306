"""The `finally` of a run that `restart` replaces.

A second press must not close the valve that the new run is about to open, and will close itself.
But if the new run is for another valve, nobody else will close the first. So the new run is
rehearsed, as far as its first wait and then its `finally`, with nothing sent or recorded. The old
`finally` is performed without the actions that came out the same.
"""

from contextlib import suppress
from dataclasses import replace

from msgspec import json, structs

from cuelight.engine.model.actions import Action, Disable, Enable, Log, Notify, Order, Post
from cuelight.engine.model.limits import MAX_CHAIN_STEPS
from cuelight.engine.rules.scope import Scope
from cuelight.engine.schedule.timers import Timers
from cuelight.engine.site.actions import arguments_for, render, work_out
from cuelight.engine.site.chains import Chains
from cuelight.engine.site.commands import RefusedError
from cuelight.engine.site.journal import Journal
from cuelight.engine.site.records import Run, Step, order_data
from cuelight.engine.site.strands import Strands


def finish_replaced(strands: Strands, run: Run, successor: Run) -> None:
    if (strand := strands.new(run, "finally")) is None:
        return
    left_to_it = _rehearse(strands, structs.replace(successor, steps=[]))

    def is_left(action: Action, target: str, scope: Scope) -> bool:
        return _resolved(strands, action, target, scope) in left_to_it

    replace(strands, skips=is_left).advance(run, strand)


def _rehearse(strands: Strands, run: Run) -> set[bytes]:
    """What the run's `finally` would do. That may depend on virtual values that it sets first."""
    actions, real = set[bytes](), strands.journal
    journal = Journal(structs.replace(real.memory), Timers(), real.clock.calendar)
    virtual = strands.virtual.scratch()

    def note(action: Action, target: str, scope: Scope) -> bool:
        if (resolved := _resolved(strands, action, target, scope)) is None:
            return False
        actions.add(resolved)
        with suppress(RefusedError):
            if isinstance(action, Order):
                order = target, action.command, arguments_for(action, scope)
                strands.actions.commands.rehearse(virtual, *order)
        return True

    chains = Chains(MAX_CHAIN_STEPS)
    stage = replace(
        strands, journal=journal, virtual=virtual, chains=chains, guard=None, skips=note
    )
    if (strand := stage.new(run, "then")) and not stage.advance(run, strand):
        stage.release(run, strand, "cancelled")
    actions.clear()
    if strand := stage.new(run, "finally"):
        stage.advance(run, strand)
    return actions


def _resolved(strands: Strands, action: Action, target: str, scope: Scope) -> bytes | None:
    """What an action would do outside its run, with its values worked out. None if nothing."""
    step = Step("", 0, {})
    try:
        match action:
            case Order():
                step.action = order_data(action.command, arguments_for(action, scope))
                step.action["device"] = target
            case Notify():
                strands.messages.compose(step, action, target, scope)
            case Post():
                values = {name: work_out(value, scope) for name, value in action.with_.items()}
                step.action = {"webhook": action.webhook, "with": values}
            case Log():
                step.action = {"log": render(action.log, scope)}
            case Enable() | Disable():
                step.action = action.as_data()
            case _:
                return None
    except RefusedError as error:
        step.action = {"refused": str(error)}
    return json.encode(step.action, order="sorted")
