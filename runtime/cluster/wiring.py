"""What the parts of one node share."""

from dataclasses import dataclass

from cuelight.runtime.cluster.calls import Calls
from cuelight.runtime.cluster.delays import Delays
from cuelight.runtime.cluster.rabbit import Rabbit
from cuelight.runtime.cluster.shared import Shared
from cuelight.runtime.cluster.topology import Topology
from cuelight.runtime.hosts import Services


@dataclass(frozen=True, slots=True)
class Wiring:
    services: Services
    topology: Topology
    delays: Delays
    # For publishing and for calls.
    rabbit: Rabbit
    # For the queues that have one reader. The broker soon drops it if the process hangs, and it
    # is not blocked with the publishers when the broker runs short of memory.
    reader: Rabbit
    shared: Shared
    calls: Calls
