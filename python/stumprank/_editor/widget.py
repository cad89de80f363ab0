"""The widget. The browser sends an action, and is sent all that it must draw."""

import warnings
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from stumprank._base.errors import InputError
from stumprank._base.extras import needing
from stumprank._card.scorecard import Scorecard
from stumprank._editor import view
from stumprank._editor.session import Session
from stumprank._editor.steps import step_of

with needing("editor", "The editor"):
    import anywidget
    import traitlets


class Editor(anywidget.AnyWidget):
    """What `stumprank.edit` returns. Make it a cell's last line, or `display` it."""

    _esm = (files(__package__) / "editor.js").read_text("utf-8")
    _css = (files(__package__) / "editor.css").read_text("utf-8")
    _view = traitlets.Dict().tag(sync=True)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._draw(None, "")
        self.on_msg(lambda _widget, action, _buffers: self._act(action))

    @property
    def card(self) -> Scorecard:
        """The card as it stands."""
        return self._session.cards[-1]

    @property
    def code(self) -> str:
        """Python that turns `card`, as the editor was given it, into this one, using `data`."""
        return self._session.code

    def _act(self, action: Mapping[str, Any]) -> None:
        # A second view of this editor may have sent it before it saw the last change.
        if action["serial"] != self._view["serial"]:
            return
        name, message, has_failed = action.get("name", self._view["open"]["name"]), "", True
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                done = self._done(action, name)
            notes = dict.fromkeys(f"Warning: {each.message}." for each in caught)
            message, has_failed = " ".join([done, *notes]), False
        except Exception as error:
            message = f"Not done: {error}."
            if not isinstance(error, InputError):
                raise
        finally:
            self._draw(name, message, has_failed=has_failed)

    def _done(self, action: Mapping[str, Any], name: str) -> str:
        """Do it, and say what was done."""
        if action["kind"] == "open":
            return ""
        before = self.card
        if action["kind"] == "undo":
            self._session.undo()
        else:
            self._session.take(step_of(action, before, name))
        undone, made = before.edits[len(self.card.edits) :], self.card.edits[len(before.edits) :]
        texts = [*(f"Undone: {edit['text']}" for edit in undone), *(edit["text"] for edit in made)]
        return " ".join(texts) or "That changed nothing."

    def _draw(self, name: str | None, message: str, *, has_failed: bool = False) -> None:
        serial = self._view.get("serial", 0) + 1
        status = {"serial": serial, "message": message, "has_failed": has_failed}
        self._view = view.described(self._session, name) | status
