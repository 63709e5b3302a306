"""The `finally` of a run that `restart` replaces.

A second press must not close the valve that the new run is about to open, and will close itself.
But if the new run is for another valve, nobody else will close the first. So the new run is
rehearsed, with nothing sent or recorded, for its `finally` may depend on virtual values that it
sets. The old `finally` leaves out what the new one does both at its first wait and at its end.
"""

from copy import copy
from dataclasses import replace

from msgspec import json, structs

from cuelight.engine.program.executor import REHEARSED_STEPS
from cuelight.engine.program.instructions import SideEffect, Write
from cuelight.engine.rules.operands import RefusedError
from cuelight.engine.rules.references import Commanded
from cuelight.engine.schedule.timers import Timers
from cuelight.engine.site.guard.chains import ChainBudget
from cuelight.engine.site.runs.executor import RunExecutor
from cuelight.engine.site.state.journal import Journal
from cuelight.engine.site.state.records import Run, Step


def finish_replaced(executor: RunExecutor, run: Run, successor: Run) -> None:
    if strand := executor.new(run, "finally"):
        left_to_it = _rehearse(executor, structs.replace(successor, steps=[]))
        replace(executor, skips=lambda _, step: _gist(step) in left_to_it).advance(run, strand)


def _rehearse(executor: RunExecutor, run: Run) -> set[bytes]:
    stage, _ = _stage(executor)
    run.main = root = stage.new(run, "then")
    if root is None or stage.advance(run, root):
        return _finally(stage, run)
    at_first_wait = _finally(stage, run)
    while root.frames:
        stage.resume(run, next(each for each in root.walk() if each.paused), timed_out=False)
        stage.advance(run, root)
    return at_first_wait & _finally(stage, run)


def _finally(executor: RunExecutor, run: Run) -> set[bytes]:
    stage, done = _stage(executor)
    if strand := stage.new(run, "finally"):
        stage.advance(structs.replace(run, main=None), strand)
    return done


def _stage(executor: RunExecutor) -> tuple[RunExecutor, set[bytes]]:
    """An executor that only sets a copy of the virtual values, and what it would have done."""
    state, real, done = copy(executor.state), executor.state.journal, set[bytes]()
    state.journal = Journal(
        structs.replace(real.memory), Timers(), real.clock.calendar, keeps_history=False
    )
    state.virtual = state.virtual.scratch()

    def note(instruction: SideEffect, step: Step) -> bool:
        is_repeatable, gist = True, _gist(step)
        try:
            if isinstance(instruction, Write) and step.status != "failed":
                is_repeatable = executor.commands.rehearse(state.virtual, step)
        except RefusedError as error:
            step.fail(error)
        # Two toggles are not as good as one, nor are two steps from the value last commanded.
        if is_repeatable and Commanded not in map(type, instruction.references()):
            done.add(gist)
        return True

    chains = ChainBudget(REHEARSED_STEPS)
    stage = replace(executor, state=state, chains=chains, guard=None, skips=note, start_aside=None)
    return stage, done


def _gist(step: Step) -> bytes:
    """What a step is about to do outside its run."""
    return json.encode(step.message if step.status == "failed" else step.action, order="sorted")
