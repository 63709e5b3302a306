"""Posting to a webhook."""

import asyncio
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property

import httpcore
import httpx

from cuelight import __version__
from cuelight.connectors.attempts import Attempt
from cuelight.connectors.headers import read_retry_after
from cuelight.connectors.webhooks.addresses import GuardedNetwork, Network, RefusedAddressError
from cuelight.connectors.webhooks.signatures import sign
from cuelight.engine.model.instants import Instant

TIMEOUT_SECONDS = 10

_HEADERS = {"content-type": "application/json", "user-agent": f"cuelight/{__version__}"}
# Only the status counts. A short body is read all the same, so that the connection can be kept.
_BODY_BYTES, _BODY_SECONDS = 16_384, 0.5
_KEEPALIVE_SECONDS = 4
_REFUSED = "its address is private. An operator can allow it with CUELIGHT_ALLOW_NETWORKS."


class Connections:
    """One endpoint's. Each post has a transport to itself, as a pool scans all it holds."""

    def __init__(self) -> None:
        self.idle: list[httpx.AsyncHTTPTransport] = []
        self.all: list[httpx.AsyncHTTPTransport] = []

    async def close(self) -> None:
        for transport in self.all:
            await transport.aclose()


class Poster:
    def __init__(self, allowed: Sequence[Network]) -> None:
        self._network = GuardedNetwork(allowed)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return httpx.create_ssl_context()

    @contextmanager
    def borrow(self, connections: Connections) -> Iterator[httpx.AsyncHTTPTransport]:
        if not connections.idle:
            connections.all.append(self.connect())
            connections.idle.append(connections.all[-1])
        transport = connections.idle.pop()
        try:
            yield transport
        finally:
            connections.idle.append(transport)

    def connect(self) -> httpx.AsyncHTTPTransport:
        """A bare transport follows no redirect, and keeps no cookie."""
        transport = httpx.AsyncHTTPTransport(verify=self._tls)
        # httpx has no public way to pass a network on to httpcore.
        transport._pool = httpcore.AsyncConnectionPool(
            self._tls, keepalive_expiry=_KEEPALIVE_SECONDS, network_backend=self._network
        )
        return transport

    def close(self) -> None:
        self._network.close()


async def post(
    transport: httpx.AsyncHTTPTransport,
    url: str,
    keys: Sequence[str],
    event_id: str,
    body: bytes,
    now: Instant,
) -> Attempt:
    try:
        headers = _HEADERS | sign(event_id, body, now, keys)
        async with asyncio.timeout(TIMEOUT_SECONDS):
            request = httpx.Request("POST", url, headers=headers, content=body)
            response = await transport.handle_async_request(request)
    except TimeoutError:
        return Attempt("TIMEOUT", f"it did not answer within {TIMEOUT_SECONDS} s.")
    except RefusedAddressError:
        return Attempt.hopeless("REFUSED", _REFUSED)
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        # What a protocol error quotes is the other side's to say, and may be anything.
        is_ours = isinstance(error, httpx.NetworkError | OSError)
        reason = (is_ours and str(error)) or type(error).__name__
        return Attempt("UNREACHABLE", f"it could not be reached: {reason}.")
    await _discard(response)
    status = response.status_code
    if response.is_success:
        return Attempt(status=status)
    wait = read_retry_after(response.headers.get("retry-after", ""), now) or 0
    hint = " Redirects are not followed." if response.is_redirect else ""
    return Attempt(
        "REJECTED", f"it answered {status}.{hint}", status, wait, status == httpx.codes.GONE
    )


async def _discard(response: httpx.Response) -> None:
    try:
        with suppress(TimeoutError, httpx.HTTPError):
            async with asyncio.timeout(_BODY_SECONDS):
                async for _ in response.aiter_raw():
                    if response.num_bytes_downloaded > _BODY_BYTES:
                        break
    finally:
        await response.aclose()
