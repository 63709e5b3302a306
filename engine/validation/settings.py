"""Checks of a site's own settings."""

from cuelight.engine.model.faults import Fault, Path
from cuelight.engine.model.sites import Settings, zone_name
from cuelight.engine.schedule.calendars import public_holidays
from cuelight.engine.validation.noting import noting


def check_settings(settings: Settings, path: Path, faults: list[Fault]) -> Settings:
    """The settings with the zone of their coordinates, if they name none."""
    if settings.country is not None:
        with noting(faults, (*path, "country")):
            public_holidays(settings.country)
    if settings.timezone or settings.latitude is None or settings.longitude is None:
        return settings
    # It takes 20 MB of memory, which a site with a zone need not pay.
    from tzfpy import get_tz

    with noting(faults, (*path, "timezone")):
        if not (zone := get_tz(settings.longitude, settings.latitude)):
            raise ValueError("no time zone is known for these coordinates. Name one.")
        return settings.model_copy(update={"timezone": zone_name(zone)})
    return settings
