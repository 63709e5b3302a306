"""`on_error: stop`: a failure ends a run's own actions, but never `finally` or `on_failure`.

The failure only marks the run, so that an order still reaches the rest of its devices. The run
ends before its next instruction, or at once if it waits.
"""

from collections.abc import Iterable

from cuelight.engine.program.strands import Frame
from cuelight.engine.site.scenes.registry import SceneRegistry
from cuelight.engine.site.state.records import Run
from cuelight.engine.wording.runs import Ending

STOPPED_ON_ERROR = Ending.stopped_on_error.name
OWN_PARTS = "then", "on_clear"


def heed_failure(scenes: SceneRegistry, run: Run) -> None:
    """The run's own scene may ask for the stop, and so may one that `run` has led into."""
    if run.main:
        frames = (frame for strand in run.main.walk() for frame in strand.frames)
        if stops_on_error(scenes, (Frame(run.revision, ""), *frames)):
            run.code = STOPPED_ON_ERROR


def stops_on_error(scenes: SceneRegistry, frames: Iterable[Frame]) -> bool:
    return any(
        frame.stops_on_error or scenes.by_revision[frame.revision].scene.on_error == "stop"
        for frame in frames
    )
