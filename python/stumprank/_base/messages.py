"""Messages that know which arguments they name, so that each front can use its own words.

`"choose one with " + argument("sheet")` reads "choose one with sheet=" in Python, and "choose one
with --sheet" from the command. Join with `+`: an f-string keeps only the text.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

from stumprank._base.errors import InputError


class Argument(NamedTuple):
    name: str
    # None if the message suggests no value.
    value: Any = None

    def __str__(self) -> str:
        return f"{self.name}={'' if self.value is None else repr(self.value)}"


class Message(str):
    parts: tuple[str | Argument, ...]

    def __new__(cls, *pieces: str | Argument) -> Self:
        message = super().__new__(cls, "".join(map(str, pieces)))
        message.parts = tuple(
            part
            for piece in pieces
            for part in (piece.parts if isinstance(piece, Message) else [piece])
        )
        return message

    def __add__(self, other: str) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)

    def __str__(self) -> Self:
        """So that `str` of an error or a warning keeps the arguments."""
        return self

    def join(self, texts: Iterable[str]) -> "Message":
        return Message(*[piece for text in texts for piece in (self, text)][1:])

    def respelled(self, spell: Callable[[Argument], str | Argument]) -> "Message":
        return Message(*(part if isinstance(part, str) else spell(part) for part in self.parts))


def argument(name: str, value: Any = None) -> Message:
    """For an argument that has an option on the command line, or another name in some caller."""
    return Message(Argument(name, value))


@contextmanager
def renaming(**names: str) -> Iterator[None]:
    """Errors in the block give arguments the caller's names: `renaming(positive="bad")`."""

    def renamed(each: Argument) -> Argument:
        return each._replace(name=names.get(each.name, each.name))

    try:
        yield
    except InputError as error:
        error.args = (Message(str(error)).respelled(renamed),)
        raise


@contextmanager
def within(place: str) -> Iterator[None]:
    """Errors in the block say where the fault lies: `within("the validation rows")`."""
    try:
        yield
    except InputError as error:
        error.args = (f"in {place}: " + str(error),)
        raise
