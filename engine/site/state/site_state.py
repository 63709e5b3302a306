"""The lowest layer of a site, which knows nothing of scenes."""

from cuelight.engine.schedule.calendars import Calendar
from cuelight.engine.schedule.timers import Timers
from cuelight.engine.site.state.derived.averages import Averages
from cuelight.engine.site.state.derived.groups import Groups
from cuelight.engine.site.state.devices import DeviceStates
from cuelight.engine.site.state.journal import Journal
from cuelight.engine.site.state.lookups import SiteLookups
from cuelight.engine.site.state.memory import SiteMemory
from cuelight.engine.site.state.recollections import Recollections
from cuelight.engine.site.state.virtual import VirtualReports
from cuelight.engine.validation.definitions import Definition


class SiteState:
    """A site's definition, its journal, and its values with those that follow from them."""

    def __init__(
        self, definition: Definition, memory: SiteMemory, timers: Timers, *, keeps_history: bool
    ) -> None:
        self.definition = definition
        calendar = Calendar.of(definition.settings)
        self.journal = Journal(memory, timers, calendar, keeps_history=keeps_history)
        self.devices = DeviceStates(self.journal)
        self.groups = Groups(definition.devices, self.devices.values)
        self.averages = Averages(self.journal, self.devices)
        self.recollections = Recollections(self.journal, self.devices)
        self.lookups = SiteLookups(definition, self.devices, self.recollections)
        self.virtual = VirtualReports(self.journal, self.devices.values, self.groups)
