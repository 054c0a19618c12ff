"""Options for serialization and schemas."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from .._data.errors import DefinitionError
from .json_schemas import drop_placeholder_nulls

MAX_DEPTH = 200  # the JSON parser's own limit


@dataclass(frozen=True, kw_only=True)
class Converter:
    """How to read, write and describe a type that pydantic doesn't know.

    Attributes:
        read: From JSON data to the type. The text of a `ValueError` goes to the model.
        write: From the type to JSON data.
        schema: The JSON Schema of that data.
    """

    read: Callable[[Any], Any]
    write: Callable[[Any], Any]
    schema: Mapping[str, Any]


def read_converted(converter: Converter, data: Any) -> Any:
    """What `converter` makes of JSON data, without the nulls that stand for left-out properties."""
    schema = dict(converter.schema)
    return converter.read(drop_placeholder_nulls(data, schema, schema))


@dataclass(frozen=True, kw_only=True)
class SerializerOptions:
    """How a tool's arguments are read and its results written. Inside a pydantic model, its own configuration wins.

    Attributes:
        by_alias: Read and write fields by their aliases.
        exclude_none: Leave a result's fields out when they are None.
        converters: A `Converter` for each type that pydantic doesn't know.
        unknown_arguments: Whether a name that the schema lacks is refused, or dropped.
        max_argument_bytes: The most that one call's arguments may take as JSON.
        max_depth: How deeply the arguments may be nested, from 1 to 200 levels.
        max_result_bytes: The most that one result may take as text.
    """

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
    """How a tool's parameter schema and return schema are made.

    Attributes:
        transform_node: Called on every node of both, the innermost first. It returns a replacement, or changes the
            node in place.
    """

    transform_node: Callable[[dict[str, Any]], dict[str, Any] | None] | None = None
