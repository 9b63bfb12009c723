"""A language model in a player's seat."""

import json
import os
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from worldkit import core as wk
from worldkit._support import checks
from worldkit._support.words import number
from worldkit.errors import InvalidTypeError, InvalidValueError, LimitError, StateError
from worldkit.interop.asking import ReplyError
from worldkit.interop.language import first_prompts, prompts
from worldkit.interop.language.client import OPENAI_KEYS, Meter, Service, checked_address
from worldkit.interop.language.prompts import Messages
from worldkit.interop.language.replies import Asked, Replied, ReplyFile
from worldkit.plain_words.names import ShownNames

_OWNER = "LanguageModel"


class _NotRecordedError(Exception):
    """The file has no reply to a prompt in the first wording, which is never sent any more."""


class Recollection(NamedTuple):
    """One decision. `heard` has each message's round and quotation."""

    moment: tuple[int, int, int]
    heard: tuple[tuple[int, str], ...]
    did: str


class LanguageModel:
    """A player whose decisions come from a server of OpenAI-compatible chat completions.

    Add it with `stages="all"` to have it play every stage. Each player gets a copy with a memory
    of its own, and the copies share the count of tokens.

    Parameters
    ----------
    model : str
        Its name on the server.
    base_url : str, optional
        Such as ``"http://127.0.0.1:8080/v1"``. By default OPENAI_BASE_URL, or else OpenAI's own.
    persona : str
        Who the player is, or what they want.
    replies : path, optional
        A SQLite file that keeps every request and reply. What it has from this server is not
        asked again.
    offline : bool
        Refuse any request that `replies` does not have. It needs no `base_url` if the file has
        this model's replies from one server only.
    fallback : float, Action or Strategy, optional
        What to play in the main stage when no usable reply comes, or a dict of these by stage. It
        abstains in other stages. Without one the round fails with a `RoundError`.
    attempts : int
        How many times in all to ask for a reply that can be used.
    memory : int
        How many of its last decisions it is reminded of, with what it heard before each.
    prompt : function, optional
        ``prompt(view, messages)`` is given the usual messages, and returns those to send.
    settings : dict, optional
        More fields for the request, such as ``{"temperature": 0.7, "max_tokens": 300}``. One that
        is None is left out, which also goes for the usual `seed` and `response_format`.
    budget : int, optional
        Once `tokens` has reached it, no new round is paid for.
    concurrency : int
        The most requests that a run has under way at once.
    timeout : float
        Seconds from sending a request to having its whole reply.
    max_retries : int
        How often the client library tries again after a rate limit, a timeout or a server error.
    key_variable : str
        The environment variable that has the key, if the server needs one. OPENAI_API_KEY is sent
        to OpenAI alone, and a key of another name only to a `base_url`.

    Examples
    --------
    >>> fisher = LanguageModel("some-model", base_url="http://127.0.0.1:8080/v1")
    >>> world = wk.scenarios.fishery(fisher)
    >>> fisher.messages(world.views()["lake-0"])[0]["content"].splitlines()[0]
    'You are lake-0, a player in a game at lake.'
    """

    wants_outcomes = True
    _counts_fallbacks = True
    # These change what a run costs, and not how it comes out.
    _incidental = ("_budget", "_concurrency", "_may_pay", "_offline", "_replies", "_service")

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        persona: str = "",
        replies: str | os.PathLike[str] | None = None,
        offline: bool = False,
        fallback: float | wk.Action | wk.Strategy | Mapping[str, Any] | None = None,
        attempts: int = 3,
        memory: int = 6,
        prompt: Callable[[wk.View, Messages], Messages | str] | None = None,
        settings: Mapping[str, Any] | None = None,
        budget: int | None = None,
        concurrency: int = 8,
        timeout: float = 120.0,
        max_retries: int = 2,
        key_variable: str = "OPENAI_API_KEY",
    ) -> None:
        self._model = checks.name("A model's name", model)
        self._persona = checks.text("A persona", persona or "")
        self._service = Service(
            None if base_url is None else checked_address(base_url, "LanguageModel's base_url"),
            _checked_variable(key_variable),
            checks.positive(_OWNER, "timeout", timeout),
            checks.whole(_OWNER, "max_retries", max_retries),
        )
        if key_variable not in OPENAI_KEYS and base_url is None and not offline:
            raise InvalidValueError("With a key_variable, pass the base_url that its key is for.")
        # It is part of the fingerprint, so a sweep's store is not resumed with another server.
        self._server = self._service.address
        self._attempts = checks.whole(_OWNER, "attempts", attempts, 1)
        self._remembered = checks.whole(_OWNER, "memory", memory)
        self._concurrency = checks.whole(_OWNER, "concurrency", concurrency, 1, 100)
        self._budget = None if budget is None else checks.whole(_OWNER, "budget", budget)
        self._fallbacks, self._settings = _by_stage(fallback), _checked_settings(settings or {})
        if not (prompt is None or callable(prompt)):
            raise InvalidTypeError(
                "prompt is a function of (view, messages). For text, see persona."
            )
        self._prompt, self._offline = prompt, checks.flag(_OWNER, "offline", offline)
        if offline and replies is None:
            raise InvalidValueError("offline=True needs a file of `replies`.")
        self._replies = (
            None if replies is None else ReplyFile(Path(replies).expanduser().resolve(), offline)
        )
        self._meter = Meter()
        self._memories: dict[str, list[Recollection]] = {}
        # The round in which it last looked at the budget, and what it found.
        self._may_pay = 0, True

    @property
    def tokens(self) -> int:
        """All that its file of `replies` has cost or, with no file, what it and its copies used."""
        return self._replies.tokens if self._replies else self._meter.tokens

    def messages(self, view: wk.View) -> Messages:
        """The prompt that it would send, as a list of dicts with a `role` and `content`.

        Parameters
        ----------
        view : View
            Such as `world.views()["lake-0"]`. For the prompt with a player's memory in it, ask
            their own copy, which is `player.strategy`.
        """
        return self._messages(view, prompts)

    def _messages(self, view: wk.View, wording: ModuleType) -> Messages:
        past = self._before(view)
        memory = [line for each in past for line in (*(text for _, text in each.heard), each.did)]
        heard = [text for _, text in self._news(view)]
        usual = wording.write_prompt(view, self._persona, memory, heard)
        own = self._prompt(view, usual) if self._prompt else usual
        return [{"role": "user", "content": own}] if isinstance(own, str) else list(own)

    def _before(self, view: wk.View) -> list[Recollection]:
        # A round that was undone is played again, and must not be remembered from the first time.
        past = [each for each in self._memories.get(view.name, ()) if each.moment < view.moment]
        return past[max(len(past) - self._remembered, 0) :]

    def _news(self, view: wk.View) -> tuple[tuple[int, str], ...]:
        known = {line for each in self._before(view) for line in each.heard}
        heard = map(ShownNames.seen_in(view).message, view.heard)
        lines = ((each.round, prompts.heard_line(each)) for each in heard)
        return tuple(each for each in lines if each not in known)[-prompts.MAX_HEARD :]

    async def decide(self, view: wk.View) -> Any:
        """Ask the model what to do, given the `view`. The world calls this.

        Parameters
        ----------
        view : View
            What the player knows as they decide.
        """
        if self._may_pay[0] != view.round or not any(view.moment[1:]):
            self._may_pay = view.round, self._budget is None or self.tokens < self._budget
        server = self._source()
        if self._replies and self._replies.has_first_format and first_prompts.could_ask(view):
            with suppress(_NotRecordedError):
                return await self._converse(view, server, first_prompts)
        return await self._converse(view, server, prompts)

    async def _converse(self, view: wk.View, server: str, wording: ModuleType) -> wk.Decision:
        """Ask until a reply can be used. `wording` writes the prompt and reads the reply."""
        is_replay = wording is first_prompts
        messages = self._messages(view, wording) if is_replay else self.messages(view)
        problem = ""
        paid_for = []
        for _ in range(self._attempts):
            asked = self._asked(view, messages)
            replied = self._recall(asked, server)
            if replied is None:
                if is_replay:
                    raise _NotRecordedError
                replied = await self._pay_for(asked, server, view)
                paid_for.append(asked)
            if replied.text is None:
                problem = f"gave no reply ({replied.failure})"
                break
            said = replied.text
            if reason := replied.failure:
                # Some servers refuse an empty message.
                said = said or "(no answer)"
            else:
                try:
                    return self._remember(view, wording.read_reply(said, view))
                except wk.WorldkitError as error:
                    reason = str(error)
            problem = f"gave no usable reply in {self._attempts} tries ({reason})"
            again = {"role": "user", "content": f"That cannot be used. {reason} Reply again."}
            messages = [*messages, {"role": "assistant", "content": said}, again]
        if self._fallbacks is None:
            if self._replies:
                # Or the round would fail in the same way however the server was mended.
                for asked in paid_for:
                    self._replies.mark_to_ask_again(asked, server)
            raise ReplyError(f"{self._model} {problem}")
        action = self._fallbacks.get(view.stage)
        if action is None:
            action = view.abstain()
        elif isinstance(action, wk.Strategy):
            action = action.decide(view)
        return self._remember(view, wk.Decision(action, note=f"fallback: {self._model} {problem}"))

    def _source(self) -> str:
        """The server whose replies are wanted."""
        address = self._service.address
        if not (self._offline and self._replies):
            return address
        servers = self._replies.servers(self._model)
        if address in servers or not servers:
            return address
        if len(servers) == 1 and self._service.base_url is None:
            return servers[0]
        raise StateError(
            f"The file has this model's replies from {' and '.join(servers)}, and offline=True. "
            "Pass the one that you mean as base_url"
        )

    def _asked(self, view: wk.View, messages: Messages) -> Asked:
        settings = json.dumps(self._settings, sort_keys=True)
        where = str(view.world_seed), view.name, view.round, view.stage, view.moment[2]
        return Asked(self._model, settings, *where, json.dumps(messages))

    def _recall(self, asked: Asked, server: str) -> Replied | None:
        """What the file has, unless the server is to be asked."""
        found = self._replies.find(asked, server) if self._replies else None
        if self._offline or found is None:
            return found
        would_fail = found.text is None and self._fallbacks is None
        return None if found.ask_again or would_fail else found

    async def _pay_for(self, asked: Asked, server: str, view: wk.View) -> Replied:
        if self._offline:
            raise StateError(
                "The file of replies does not have this request, and offline=True. The world, the "
                "seed, the prompt or the settings differ from those that were recorded"
            )
        if not self._may_pay[1]:
            raise LimitError(
                f"The budget of {self._budget:,} tokens is used up, at {self.tokens:,}"
            )
        request: dict[str, Any] = {"seed": zlib.crc32(asked.key.encode()) >> 1}
        request |= {"response_format": prompts.reply_format(view)} | self._settings
        async with self._meter.gate(self._concurrency):
            replied = await self._service.complete(
                request | {"model": self._model, "messages": json.loads(asked.messages)}
            )
        self._meter.add(replied.tokens)
        return self._replies.add(asked, server, replied) if self._replies else replied

    def _remember(self, view: wk.View, decision: wk.Decision) -> wk.Decision:
        names = ShownNames.seen_in(view)
        action: Any = decision.action
        if view.targeted:
            action = names.with_shown_names(action, view.round)
        whispers = names.with_shown_names(decision.whisper, view.round)
        if isinstance(action, Mapping):
            chosen = json.dumps(action)
        else:
            chosen = number(float(action)) if isinstance(action, Real) else str(action)
        stock = f", with a stock of {number(view.arena.stock)}" * bool(view.arena.capacity)
        did = [f"you chose {chosen}{stock}"] * (view.action_space.kind != "nothing")
        for verb, words in (("said", decision.say), ("whispered", whispers)):
            did += [
                f"you {verb} {json.dumps(words, ensure_ascii=False)[: prompts.MAX_TEXT]}"
            ] * bool(words)
        line = f"In round {view.round}, {' and '.join(did) or 'you said nothing'}."
        kept = [each for each in self._memories.get(view.name, ()) if each.moment < view.moment]
        # This round's are spared, with enough before them, in case it is undone.
        earlier = sum(each.moment[0] < view.round for each in kept)
        kept = [
            *kept[max(earlier - self._remembered, 0) :],
            Recollection(view.moment, self._news(view), line),
        ]
        self._memories[view.name] = kept
        return decision

    def __repr__(self) -> str:
        return f"LanguageModel({self._model!r}, base_url={self._service.base_url!r})"


def _checked_variable(name: str) -> str:
    # The text is not shown, since it may be the key itself.
    if not (isinstance(name, str) and name.isidentifier() and name.isupper()):
        raise InvalidValueError("key_variable names an environment variable, such as MY_API_KEY.")
    return name


def _checked_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    # Settings are kept in files, so they are no place for a key or a header.
    for name in settings.keys() & {"api_key", "extra_headers", "messages", "model", "stream"}:
        raise InvalidValueError(f"settings cannot have {name!r}.")
    try:
        return dict(json.loads(json.dumps(dict(settings), allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise InvalidTypeError(f"settings must fit in JSON: {error}.") from None


def _by_stage(fallback: Any) -> dict[str, Any] | None:
    if fallback is None:
        return None
    given = fallback if isinstance(fallback, Mapping) else {"main": fallback}
    return {stage: _checked_fallback(action) for stage, action in given.items()}


def _checked_fallback(action: Any) -> Any:
    if isinstance(action, wk.Strategy | wk.Action):
        return action
    return checks.number(_OWNER, "fallback", action, 0)
