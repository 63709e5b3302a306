"""One notification to one recipient.

Apprise reaches private addresses, and some of its services act on the host or read its files.
That is why only an admin sets a channel's URL, and a recipient goes into it only percent-encoded.
"""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import quote

from cuelight.connectors.attempts import Attempt
from cuelight.engine.model.durations import SECOND, Millis, show_duration

RECIPIENT = "{to}"

_SENDS_AT_ONCE = 128
# These take no recipient, so it becomes a field of what they post.
_PLAIN_HTTP = ("json", "jsons", "form", "forms", "xml", "xmls")
_STAND_INS = {"email": "someone@example.com", "push": "someone"}


def _service(url: str, to: str | None) -> Any:
    # Slow to import, and many servers send no notification.
    from apprise import Apprise

    # They log URLs and replies, which hold secrets.
    for library in ("apprise", "urllib3"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    if RECIPIENT in url:
        url = url.replace(RECIPIENT, quote(to or "", safe=""))
    elif to:
        key = ":to" if url.partition(":")[0].lower() in _PLAIN_HTTP else "to"
        url += f"{'&' if '?' in url else '?'}{key}={quote(to, safe='')}"
    service: Any = Apprise.instantiate(url)
    if to and isinstance(targets := getattr(service, "targets", None), list):
        # Having dropped a number as invalid, Twilio and others would send to the sender's own.
        if not targets and to.removeprefix("+").isdigit():
            return None
        # It reads o'brien@example.com as the name "o" and another address.
        misread = tuple(to.rsplit("'", 1))
        targets[:] = [(False, to) if each == misread else each for each in targets]
    return service


def is_usable(url: str, channel_type: str | None) -> bool:
    return _service(url, _STAND_INS.get(channel_type or "push", "+15555550100")) is not None


def _send(url: str, to: str | None, title: str, message: str, seconds: float) -> Attempt:
    from apprise import Apprise, NotifyFormat, OverflowMode

    service = _service(url, to)
    if service is None:
        return Attempt(
            "FAILED", "its channel's service does not take this recipient.", is_hopeless=True
        )
    # Just past our own deadline, so that the thread ends soon after we have given up on it.
    service.socket_connect_timeout = service.socket_read_timeout = seconds + 1
    service.redirects = False
    # By default, a service cuts a long message short.
    service.overflow_mode = OverflowMode.SPLIT
    if Apprise(service).notify(
        message, title, body_format=NotifyFormat.TEXT, interpret_escapes=False
    ):
        return Attempt()
    return Attempt("FAILED", f"{service.service_name} refused it, or could not be reached.")


class Notifier:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_SENDS_AT_ONCE, "notify")
        self._loading: asyncio.Future[bool] | None = None

    def load(self) -> asyncio.Future[bool]:
        """Apprise imports all its services at first use, which no send's timeout should count."""
        if self._loading is None:
            loop = asyncio.get_running_loop()
            self._loading = loop.run_in_executor(self._threads, is_usable, "json://host", None)
        return self._loading

    async def send(
        self, url: str, to: str | None, title: str, message: str, timeout: Millis
    ) -> Attempt:
        await asyncio.shield(self.load())
        seconds, loop = timeout / SECOND, asyncio.get_running_loop()
        try:
            async with asyncio.timeout(seconds):
                return await loop.run_in_executor(
                    self._threads, _send, url, to, title, message, seconds
                )
        except TimeoutError:
            return Attempt(
                "TIMEOUT", f"its service did not answer within {show_duration(timeout)}."
            )

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
