"""A player whose decisions come from a web server."""

import asyncio
import functools
import ssl
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from weakref import WeakValueDictionary

import httpx

import worldkit as wk
from worldkit import checks
from worldkit.interop import addresses, protocol

MAX_REPLY_BYTES = 2**16
# Each request holds a socket, and a process may be allowed as few as 256 open files.
MAX_OPEN_REQUESTS = 100

# A compressed reply could swell past the limit before it was measured.
_HEADERS = {
    "Content-Type": "application/json",
    "Accept": "application/json",
    "Accept-Encoding": "identity",
}
_gates: WeakValueDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakValueDictionary()


class ReplyError(wk.WorldkitError, OSError):
    """An `HttpAgent`'s server gave no usable decision."""


@dataclass(frozen=True)
class HttpAgent:
    """A player that posts its view to `url` as JSON each turn, and plays the reply.

    The reply is a number, or an object with an `action` and any other fields of `Decision`. The
    agents of a world are asked at the same time. No redirect is followed.

    Parameters
    ----------
    url : str
        An http or https address. Its password and query stay out of reprs, errors and events,
        and a snapshot that holds a password warns. A proxy is never used for this
        machine's own addresses.
    timeout : float
        Seconds from sending the request to having the whole reply.
    fallback : float, optional
        The action to play when the server is down or late, or its reply is an error, unusable or
        over 64 KiB. A `"note"` event says why, and the run or sweep gives a `RuntimeWarning`.
        Without one, the round fails with a `RoundError` and is undone.

    Examples
    --------
    >>> HttpAgent("http://localhost:8080/decide", timeout=2, fallback=0)
    HttpAgent('http://localhost:8080/decide', timeout=2.0, fallback=0.0)
    """

    url: str
    _: KW_ONLY
    timeout: float = 30.0
    fallback: float | None = None

    def __post_init__(self) -> None:
        addresses.check_url(self.url)
        vars(self)["timeout"] = checks.positive("HttpAgent", "timeout", self.timeout)
        if self.fallback is not None:
            vars(self)["fallback"] = checks.number("HttpAgent", "fallback", self.fallback, 0)

    async def decide(self, view: wk.View) -> wk.Decision:
        """Ask the server. The world calls this."""
        try:
            return await self._ask(view)
        except ReplyError as error:
            if self.fallback is None:
                raise
            return wk.Decision(self.fallback, note=f"fallback: {error}")

    async def _ask(self, view: wk.View) -> wk.Decision:
        loop = asyncio.get_running_loop()
        async with _gates.setdefault(loop, asyncio.Semaphore(MAX_OPEN_REQUESTS)):
            body = await self._post(protocol.write_view(view))
        try:
            decision = protocol.read_decision(body)
            view.check(decision)
        except wk.WorldkitError as error:
            raise self._failure(f"gave an unusable reply. {error}") from None
        return decision

    def _client(self, url: httpx.URL) -> httpx.AsyncClient:
        try:
            return httpx.AsyncClient(
                auth=(url.username, url.password) if url.username or url.password else None,
                verify=_certificates(),
                # httpx times each read alone, which would let a reply trickle in for ever.
                timeout=None,
                follow_redirects=False,
                trust_env=not addresses.is_this_machine(url.host),
            )
        except OSError as error:
            problem = f"the certificates of SSL_CERT_FILE or SSL_CERT_DIR cannot be read ({error})"
        except ImportError:
            problem = "a SOCKS proxy is set, which needs: pip install socksio"
        except (ValueError, httpx.InvalidURL):
            # httpx's own words can quote the proxy's password.
            problem = "a proxy setting is invalid. See HTTP_PROXY, HTTPS_PROXY, ALL_PROXY, NO_PROXY"
        raise self._failure(f"was not asked: {problem}")

    async def _post(self, content: bytes) -> bytes:
        # With a client for each request, an agent holds nothing that cannot be copied or pickled.
        client = self._client(url := httpx.URL(self.url))
        # httpx logs the URL that it is given, password and all.
        url = url.copy_with(userinfo=b"")
        try:
            async with (
                client,
                asyncio.timeout(self.timeout),
                client.stream("POST", url, content=content, headers=_HEADERS) as response,
            ):
                return await self._read(response)
        except TimeoutError:
            raise self._failure(f"did not answer within {self.timeout:g} s") from None
        except ReplyError:
            raise
        # httpx lets some errors through as they are, such as that of a proxy on port 99999.
        except Exception as error:
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            problem = "could not be reached" if isinstance(cause, httpx.ConnectError) else "failed"
            raise self._failure(f"{problem} ({str(cause) or type(cause).__name__})") from error

    async def _read(self, response: httpx.Response) -> bytes:
        if not response.is_success:
            hint = ", and redirects are not followed" if response.is_redirect else ""
            raise self._failure(f"answered with status {response.status_code}{hint}")
        body = bytearray()
        async for chunk in response.aiter_raw():
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                raise self._failure(f"sent more than the limit of {MAX_REPLY_BYTES:,} bytes")
        return bytes(body)

    def _failure(self, problem: str) -> ReplyError:
        return ReplyError(f"{self._address} {problem}")

    @property
    def _address(self) -> str:
        return str(httpx.URL(self.url).copy_with(userinfo=b"", query=None, fragment=None))

    def _secrets_held(self) -> Iterator[str]:
        if addresses.holds_secret(url := httpx.URL(self.url)):
            yield (
                f"The URL of the HttpAgent for {url.netloc.decode()} has a password or key in it, "
                "which this snapshot holds as plain text. Share it only with those who may know."
            )

    def __repr__(self) -> str:
        return f"HttpAgent({self._address!r}, timeout={self.timeout}, fallback={self.fallback})"


@functools.cache
def _certificates() -> ssl.SSLContext:
    """Loading them takes longer than a request to a nearby server."""
    return httpx.create_ssl_context()
