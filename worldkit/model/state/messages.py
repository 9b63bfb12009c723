"""Messages between players. Each is read in the turn after the one that it belongs to."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from worldkit import checks

if TYPE_CHECKING:
    from worldkit.model.state.store import Store


@dataclass(frozen=True, slots=True)
class Message:
    """A `"private"` message, a `"broadcast"` or an `"announcement"`.

    `sender` and `recipient` are names or None. `arena` is where it is delivered, and `turn` the
    number of turns played there when it was sent. `round` is the world's round that it belongs to.
    """

    round: int
    turn: int
    arena: str
    kind: str
    sender: str | None
    recipient: str | None
    text: str


def post(
    store: "Store", text: str, *, arena: int = -1, sender: int = -1, recipient: int = -1
) -> Message:
    """Send to a recipient wherever they are, or else to everybody in `arena`."""
    if not store.busy:
        store.check_editable()
    if recipient >= 0:
        arena = int(store.players.rows["arena"][recipient])
    message = Message(
        store.round + 1,
        int(store.arenas.rows["turn"][arena]),
        store.name_of("arena", arena),
        "private" if recipient >= 0 else "broadcast" if sender >= 0 else "announcement",
        store.roster.name(sender) if sender >= 0 else None,
        store.roster.name(recipient) if recipient >= 0 else None,
        checks.text("A message", text),
    )
    letters = store.mail.setdefault(arena, [])
    # One turn more is kept than can be read, in case this round fails and is undone.
    if letters and letters[0][0].turn < message.turn - 2:
        letters[:] = [letter for letter in letters if letter[0].turn >= message.turn - 2]
    letters.append((message, int(store.clock["arrivals"][0])))
    store.transcript.append(message)
    return message


def inbox(store: "Store", row: int) -> tuple[Message, ...]:
    """Last turn's messages for a player. Those sent before they arrived are not for them."""
    arena = int(store.players.rows["arena"][row])
    letters = store.mail.get(arena)
    if not letters:
        return ()
    name, turn = store.roster.name(row), int(store.arenas.rows["turn"][arena]) - 1
    arrival = int(store.player_details.rows["arrival"][row])
    return tuple(
        message
        for message, arrivals in letters
        if message.turn == turn
        and arrival < arrivals
        and (message.recipient == name if message.recipient else message.sender != name)
    )
