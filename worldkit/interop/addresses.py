"""What an agent's URL says: whether it is usable, on this machine, or holds a secret."""

import ipaddress
import re
import socket
from contextlib import suppress

import httpx

import worldkit as wk

_SECRET_KEY = re.compile(r"(key|token|secret|password|passwd|pwd|auth|sig|signature)$", re.I)


def check_url(
    url: object, what: str = "HttpAgent's url", like: str = "http://localhost:8080/decide"
) -> None:
    # The address is not shown, since one that cannot be parsed cannot have its password removed.
    example = f"such as {like!r}"
    if not isinstance(url, str):
        raise wk.InvalidTypeError(f"{what} must be text {example}, not {type(url).__name__}.")
    try:
        parts = httpx.URL(url)
        usable = parts.scheme in ("http", "https") and parts.host and 0 <= (parts.port or 0) < 2**16
    except (httpx.InvalidURL, UnicodeError):
        usable = False
    if not usable:
        raise wk.InvalidValueError(
            f"{what} must begin with http:// or https:// and have a valid host and port, {example}."
        )


def is_this_machine(host: str) -> bool:
    """Whether the host is a loopback one, or 0.0.0.0, which servers print as their address."""
    host = host.removesuffix(".")
    # Short forms such as 127.1.
    with suppress(OSError, ValueError):
        host = socket.inet_ntoa(socket.inet_aton(host))
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def holds_secret(url: httpx.URL) -> bool:
    # A user name with no password is usually a token.
    return bool(url.userinfo) or any(map(_SECRET_KEY.search, url.params))
