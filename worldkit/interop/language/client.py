"""Send one request for a chat completion, and count what it costs."""

import asyncio
import os
import threading
from dataclasses import dataclass
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

import httpx
import openai

from worldkit.errors import StateError
from worldkit.interop import addresses
from worldkit.interop.asking import ReplyError, certificates
from worldkit.interop.language.replies import Replied

_meters: WeakValueDictionary[str, "Meter"] = WeakValueDictionary()
# These will not pass by themselves, so a fallback would only hide them.
_MISTAKES = (400, 401, 403, 404, 422)


class Meter:
    """What all the copies of one player share: the tokens used, and the requests under way."""

    _incidental = ("_id", "_lock", "_gates", "tokens")

    def __init__(self, id: str | None = None) -> None:
        self._id, self._lock, self.tokens = id or uuid4().hex, threading.Lock(), 0
        self._gates: WeakValueDictionary[Any, asyncio.Semaphore] = WeakValueDictionary()
        _meters[self._id] = self

    def add(self, tokens: int) -> None:
        with self._lock:
            self.tokens += tokens

    def gate(self, most: int) -> asyncio.Semaphore:
        return self._gates.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(most))

    def __reduce__(self) -> Any:
        return _meter, (self._id,)


def _meter(id: str) -> Meter:
    return _meters.get(id) or Meter(id)


@dataclass(frozen=True)
class Service:
    """It reads the key only as it sends, so nothing that is kept or copied has it."""

    base_url: str | None
    key_variable: str
    timeout: float
    max_retries: int

    async def complete(self, request: dict[str, Any]) -> Replied:
        key = os.environ.get(self.key_variable, "").strip()
        address = self.base_url or os.environ.get("OPENAI_BASE_URL")
        if not key and not address:
            raise StateError(f"Set {self.key_variable} in the environment, or pass a base_url.")

        def clean(text: object) -> str:
            # Servers quote a key that they refuse. SQLite cannot hold half of a surrogate pair.
            safe = str(text).encode(errors="replace").decode()
            return safe.replace(key, "[key]") if len(key) > 7 else safe

        is_local = address and addresses.is_this_machine(httpx.URL(address).host)
        client = openai.AsyncOpenAI(
            api_key=key or "none",
            base_url=address,
            timeout=self.timeout,
            max_retries=self.max_retries,
            http_client=openai.DefaultAsyncHttpxClient(
                verify=certificates(), trust_env=not is_local
            ),
        )
        named = {name: request[name] for name in ("model", "messages")}
        rest = {
            name: each for name, each in request.items() if name not in named and each is not None
        }
        try:
            async with client:
                reply = await client.chat.completions.create(**named, extra_body=rest)
            text = clean(reply.choices[0].message.content or "")
        except openai.APIError as error:
            problem = clean(f"{type(error).__name__}: {error}")[:500]
            if getattr(error, "status_code", 0) not in _MISTAKES:
                return Replied(None, problem)
        except (AttributeError, IndexError, TypeError, ValueError):
            return Replied(None, "the server's answer is no chat completion")
        else:
            # Where a server does not count, a token is taken to be three characters.
            guess = (len(str(request["messages"])) + len(text)) // 3
            return Replied(text, None, getattr(reply.usage, "total_tokens", None) or guess)
        raise ReplyError(f"The server refused the request. {problem}")
