"""The check of a webhook, a channel or a template."""

from cuelight.engine.model.destinations import Channel, Destination, Webhook, read_recipient
from cuelight.engine.model.faults import Fault, FaultError, Path, noting
from cuelight.engine.rules.measures import is_weather
from cuelight.engine.rules.operands import placeholders
from cuelight.engine.rules.references import DeviceReference, Recalled, Total
from cuelight.engine.wording.faults import Wrong


def check_destination(
    destination: Destination, path: Path, faults: list[Fault]
) -> tuple[Destination, str | None]:
    """Returns it without its secret, and that."""
    if isinstance(destination, Webhook):
        return destination.model_copy(update={"secret": None}), destination.secret
    if isinstance(destination, Channel):
        for index, recipient in enumerate(destination.recipients or ()):
            with noting(faults, (*path, "recipients", index)):
                read_recipient(recipient, destination.type)
        url = destination.url and destination.url.strip()
        return destination.model_copy(update={"url": None}), url
    for key, text in (("title", destination.title), ("message", destination.message)):
        with noting(faults, (*path, key)):
            for each in placeholders(text or ""):
                if isinstance(each, Recalled | Total):
                    raise FaultError(Wrong.kept_for_scenes(reference=each.text))
                if isinstance(each, DeviceReference) and is_weather(each.key):
                    raise FaultError(Wrong.weather_in_template(reference=each.text))
    return destination, None
