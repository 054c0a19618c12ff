"""The base of what evaluators are told beyond the conversation."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Self, cast

from .content import AIContent
from .jsonable import Jsonable
from .messages import content_list


class EvaluationContext(Jsonable):
    """Extra information for an evaluator. It is abstract: subclass it.

    Only `name` and `contents` are ever stored, so `contents` must stand for all that a subclass holds.
    """

    __hash__ = None  # type: ignore[assignment]

    def __init__(self, name: str, *contents: str | AIContent | Iterable[str | AIContent]) -> None:
        if type(self) is EvaluationContext:
            raise TypeError("EvaluationContext is abstract. Subclass it, and call super().__init__(name, contents).")
        self.name = name
        self.contents: list[AIContent] = [content for given in contents for content in content_list(given)]

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, "contents": [content.to_dict() for content in self.contents]}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """A context of this class, made without its own `__init__`. On the base class, a generic context."""
        context: Any = object.__new__(StoredContext if cls is EvaluationContext else cls)
        EvaluationContext.__init__(context, data["name"], map(AIContent.from_dict, data["contents"]))
        return cast(Self, context)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, EvaluationContext):
            return NotImplemented
        return (self.name, self.contents) == (other.name, other.contents)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(name={self.name!r}, contents={self.contents!r})"


class StoredContext(EvaluationContext):
    """A context that was loaded without its own class."""
