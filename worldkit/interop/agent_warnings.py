"""Tell the user when an `HttpAgent` plays its fallback, or is written out with a secret."""

import sys
from types import FrameType

import httpx

import worldkit as wk
from worldkit.results import warning

_LIBRARIES = ("worldkit", "cloudpickle", "pickle")


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def fallback_played(url: httpx.URL, view: wk.View, action: float, error: Exception) -> None:
    # By server, since each of a hundred agents may have a path of its own.
    warning.warn(
        f"fallback {url.host} {url.port}",
        f"In round {view.round}, player {view.name!r} played its fallback of {action:g}, because "
        f"{str(error).rstrip('.')}. Other decisions of this call may be fallbacks too. A world "
        "lists them as 'note' events, and a sweep keeps no events. To stop at a failure, leave "
        "out `fallback`.",
        RuntimeWarning,
        sys._getframe(1),
    )


def secret_pickled(url: httpx.URL, protocol: int, frame: FrameType) -> None:
    """Warn at the user's own line, if `frame` is taking the agent apart in order to write it."""
    # Copies and digests ask for protocol 4 and write nothing. Snapshots and clusters use 5.
    if protocol == 4 and _module(frame).partition(".")[0] in ("copy", "worldkit"):
        return
    while frame.f_back and _module(frame).partition(".")[0] in _LIBRARIES:
        # The widgets' snapshots never leave memory.
        if _module(frame).startswith("worldkit.widgets."):
            return
        frame = frame.f_back
    warning.warn(
        f"secret {url.host} {url.port}",
        f"The URL of the HttpAgent for {url.netloc.decode()} has a password or key in it, which "
        "is written as plain text into this snapshot, pickle or task for a cluster. Share that "
        "only with those who may know the secret.",
        UserWarning,
        frame,
    )
