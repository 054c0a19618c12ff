"""Options for serialization and schemas."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from .._data.errors import DefinitionError

MAX_DEPTH = 200  # the JSON parser's own limit


@dataclass(frozen=True, kw_only=True)
class Converter:
    """How to read, write and describe a type that pydantic doesn't know."""

    read: Callable[[Any], Any]
    """From JSON data to the type. The text of a `ValueError` goes to the model."""
    write: Callable[[Any], Any]
    """From the type to JSON data."""
    schema: Mapping[str, Any]
    """The JSON Schema of that data."""


@dataclass(frozen=True, kw_only=True)
class SerializerOptions:
    """Governs arguments and results. Inside a pydantic model, that model's own configuration wins."""

    by_alias: bool = True
    exclude_none: bool = False
    converters: Mapping[type, Converter] = field(default_factory=dict)
    unknown_arguments: Literal["refuse", "ignore"] = "refuse"
    max_argument_bytes: int = 16 * 1024 * 1024
    max_depth: int = MAX_DEPTH
    max_result_bytes: int = 10_000_000

    def __post_init__(self) -> None:
        if self.unknown_arguments not in ("refuse", "ignore"):
            raise DefinitionError(f"unknown_arguments is 'refuse' or 'ignore', not {self.unknown_arguments!r}.")
        if not 1 <= self.max_depth <= MAX_DEPTH:
            raise DefinitionError(f"max_depth must be from 1 to {MAX_DEPTH}, not {self.max_depth}.")
        if not all(isinstance(converter, Converter) for converter in self.converters.values()):
            raise DefinitionError("converters maps each type to a Converter(read=..., write=..., schema=...).")


@dataclass(frozen=True, kw_only=True)
class SchemaOptions:
    """Governs the parameter schema and the return schema."""

    transform_node: Callable[[dict[str, Any]], dict[str, Any] | None] | None = None
    """Called on every node, the innermost first. It returns a replacement, or changes the node in place."""
