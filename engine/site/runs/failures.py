"""`on_error: stop`: a failure ends a run's own actions, but never `finally` or `on_failure`.

The failure only marks the run, so that an order still reaches the rest of its devices. The run
ends before its next instruction, or at once if it waits.
"""

from cuelight.engine.program.instructions import Write
from cuelight.engine.program.strands import Strand
from cuelight.engine.site.scenes.registry import SceneRegistry
from cuelight.engine.site.state.records import Run
from cuelight.engine.wording.runs import Ending

STOPPED_ON_ERROR = Ending.stopped_on_error.name
OWN_PARTS = "then", "on_clear"


def heed_failure(scenes: SceneRegistry, run: Run) -> None:
    """The run's own scene may ask for the stop, and so may one that `run` has led into."""
    if run.main:
        entered = (frame.revision for strand in run.main.walk() for frame in strand.frames)
        if any(scenes.by_revision[r].scene.on_error == "stop" for r in (run.revision, *entered)):
            run.code = STOPPED_ON_ERROR


def is_amid_an_order(scenes: SceneRegistry, root: Strand) -> bool:
    """A large group gets its order in parts. Unlike a `spread`, that is no wait of the author's."""
    frames = (frame for strand in root.walk() for frame in strand.frames if frame.progress)
    orders = (scenes.by_revision[f.revision].program.blocks[f.block][f.index] for f in frames)
    return any(isinstance(order, Write) and not order.spread for order in orders)
