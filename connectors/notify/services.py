"""A channel's URL and a recipient, as one of Apprise's services.

Apprise reaches private addresses, and some of its services act on the host or read its files.
That is why only an admin sets a channel's URL, and a recipient goes into it only percent-encoded.
"""

import logging
import re
from typing import Any
from urllib.parse import quote

RECIPIENT = "{to}"

# These take no recipient, so it becomes a field of what they post.
_PLAIN_HTTP = ("json", "jsons", "form", "forms", "xml", "xmls")
_STAND_INS = {"email": "someone@example.com", "push": "someone"}
# Of a phone number only the end is compared, as a service may respell its prefix.
_ADDRESS = re.compile(r"\+?\d*?(?P<phone>\d{1,7})|(?P<email>[^@]+@[^@]+)")
_SETS_OVERFLOW = re.compile(r"[?&;]overflow=", re.IGNORECASE)


def is_usable(url: str, channel_type: str | None) -> bool:
    return service_of(url, _STAND_INS.get(channel_type or "push", "+15555550100")) is not None


def service_of(url: str, to: str | None) -> Any:
    """None if Apprise cannot use the URL, or would not send to this very recipient."""
    # Slow to import, and many servers send no notification.
    from apprise import Apprise, AppriseAsset, OverflowMode

    # They log URLs and replies, which hold secrets.
    for library in ("apprise", "urllib3"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    # With a timeout of its own, it sends on a small pool that a few silent services would fill.
    asset = AppriseAsset(service_timeout=0)
    service: Any = Apprise.instantiate(_addressed(url.strip(), to), asset)
    if service is None:
        return None
    # An optional service succeeds whatever happens, and its retries would multiply ours.
    service.optional, service.retry, service.redirects = False, 0, False
    if not _SETS_OVERFLOW.search(url):
        # Otherwise a message that is too long goes whole, for the service to cut or refuse.
        service.overflow_mode = OverflowMode.SPLIT
    if to and isinstance(targets := getattr(service, "targets", None), list):
        # It reads o'brien@example.com as the name "o" and another address.
        misread = tuple(to.rsplit("'", 1))
        targets[:] = [(False, to) if each == misread else each for each in targets]
    return None if to and _has_lost(service, to) else service


def _addressed(url: str, to: str | None) -> str:
    if RECIPIENT in url:
        return url.replace(RECIPIENT, quote(to or "", safe=""))
    if not to:
        return url
    key = ":to" if url.partition(":")[0].lower() in _PLAIN_HTTP else "to"
    return f"{url}{'&' if '?' in url else '?'}{key}={quote(to, safe='')}"


def _has_lost(service: Any, to: str) -> bool:
    """Apprise drops a recipient that it finds invalid, or cuts it down to one that it does not.

    It then sends to the shorter address, to the others in the URL, or to the sender's own.
    """
    if service.service_name == "ntfy":
        return to not in service.topics
    address = _ADDRESS.fullmatch(to)
    if address is None or not isinstance(getattr(service, "targets", None), list):
        return False
    kept = [getattr(service, name, None) for name in ("targets", "cc", "bcc")]
    return (address["phone"] or address["email"]).lower() not in str(kept).lower()
