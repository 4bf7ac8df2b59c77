"""How the saved format declares a record."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Added:
    """A field that is left out while it has its default, so earlier releases can still read it."""

    kind: Any
    default: Any


@dataclass(frozen=True)
class Record:
    """A field's kind is a type, a record's name, a list of one name, or a tuple of choices."""

    build: type
    fields: dict[str, Any]
    attributes: dict[str, str] = field(default_factory=dict)  # where a field has another name
    make: Callable[..., Any] | None = None  # takes the fields by their saved names, in its place

    def holds(self, value: Any) -> bool:
        return isinstance(value, self.build) if self.make else type(value) is self.build


class UnknownFieldError(Exception):
    """The file uses a field that a later release added."""
