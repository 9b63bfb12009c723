"""What a panel last did, and what it last refused."""

import time
from html import escape

import ipywidgets

from worldkit.widgets import controls

# Leaving a field by a click is two actions, and the second must not hide that the first failed.
READING_SECONDS = 2.0


class Notice(ipywidgets.HBox):  # type: ignore[misc]
    """A refusal stays until it is dismissed or put right. Plain HTML, so that it always loads."""

    def __init__(self) -> None:
        self._lines = controls.styled(ipywidgets.HTML(), "lines")
        self._dismiss = controls.button("Dismiss", self.forgive)
        super().__init__([self._lines, self._dismiss])
        controls.styled(self, "notice")
        self.text = self.refusal = ""
        self.refusals = self._said = 0
        self._source: object = None
        self._refused_at, self._stays = 0.0, False
        self._show()

    def say(self, text: str, *, stays: bool = False) -> None:
        """Unless it `stays`, it fades."""
        self.text, self._stays, self._said = text, stays, self._said + 1
        if text and time.monotonic() - self._refused_at > READING_SECONDS:
            self.refusal = ""
        self._show()

    def refuse(self, reason: str, source: object = None) -> None:
        self.text, self.refusal, self._source = "", reason, source
        self.refusals, self._refused_at = self.refusals + 1, time.monotonic()
        self._show()

    def forgive(self, source: object = None) -> None:
        """Take the refusal away, if it came from `source` or no source is given."""
        if self.refusal and source in (None, self._source):
            self.refusal = ""
            self._show()

    def _show(self) -> None:
        style = "wk-said" if self._stays else "wk-said wk-fades"
        # The count makes the same words news again.
        lines = f'<p class="{style}" data-n="{self._said}">{escape(self.text)}</p>'
        refusal = f'<p class="wk-reason">{escape(self.refusal)}</p>' * bool(self.refusal)
        self._lines.value = f'<div role="status">{refusal}{lines}</div>'
        (self.add_class if self.refusal else self.remove_class)("wk-refused")
        controls.set_visible(self._dismiss, bool(self.refusal))
