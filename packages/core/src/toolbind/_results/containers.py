"""Containers that pydantic can't see into, such as `Collection[User]`, as the lists and dicts that they are written as.

pydantic keeps only the class of such a type. What it holds must be recovered, or all of its fields would be shown.
"""

import sys
from collections import Counter
from collections.abc import ItemsView, Iterator, Mapping
from types import GenericAlias
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from pydantic import SerializeAsAny

from .._types.forward_refs import resolve
from .._types.hints import map_arguments, replace_iterables, substituted, unalias, union_of
from .._types.nodes import Graph, Node, fields_of, instance_class, is_record
from .._types.unresolved import placeholder, with_placeholders
from .protocols import Records, as_typed_dict, names_attributes
from .values import is_sqlalchemy_row

UNREADABLE = placeholder("that pydantic can't read")

_DESCRIBED_WELL = (list, tuple, set, frozenset, dict, Counter)
_STANDARD_MODULES = ("builtins", "collections", "collections.abc")
_RECORD_MARKS = ("__dataclass_fields__", "__required_keys__", "_fields", "__get_pydantic_core_schema__")


def is_record_type(cls: Any) -> bool:
    """Whether `cls` names fields, or has a schema of its own that may."""
    return any(hasattr(cls, mark) for mark in _RECORD_MARKS)


def with_plain_containers(hint: Any, records: Records | None = None) -> Any:
    """`hint`, with each container or protocol that pydantic can't see into as what it is written as."""
    as_lists = replace_iterables(hint, lambda origin, item: GenericAlias(list, item))
    return _plain_containers(as_lists, {} if records is None else records)


def _plain_containers(hint: Any, records: Records) -> Any:
    hint = map_arguments(_with_bounds(hint), lambda argument: _plain_containers(argument, records))
    meant = unalias(hint)
    origin, args = get_origin(meant) or meant, get_args(meant)
    if names_attributes(origin):
        return as_typed_dict(meant, records, lambda attribute: with_plain_containers(attribute, records))
    if not isinstance(origin, type) or origin in _DESCRIBED_WELL or not hasattr(origin, "__iter__"):
        return hint
    if is_sqlalchemy_row(origin):
        return _row_as_dict(meant)
    if is_record_type(origin) or not args:
        return hint
    if issubclass(origin, Mapping):
        return GenericAlias(dict, (Any, *args)[-2:])
    if len(args) == 1:
        return GenericAlias(list, args)
    if issubclass(origin, ItemsView):
        return GenericAlias(list, GenericAlias(tuple, args))
    if any(map(is_record_type, args)):  # its items are of one of these types, or are rows of them
        return GenericAlias(list, union_of([*args, GenericAlias(dict, (str, union_of(args)))]))
    return hint


def _row_as_dict(hint: Any) -> Any:
    """A dict of the column types of SQLAlchemy's `Row[A, B]` or `Row[tuple[A, B]]`."""
    columns = get_args(hint)
    if len(columns) == 1 and get_origin(columns[0]) is tuple:
        columns = get_args(columns[0])
    if ... in columns or not columns:
        return hint
    return GenericAlias(dict, (str, union_of(columns)))


def _standard_base(cls: type) -> Any:
    """`list[User]` for `class Users(list[User])`. `cls` itself if it has no such base."""
    for owner in cls.__mro__:
        for base in vars(owner).get("__orig_bases__", ()):
            if getattr(get_origin(base), "__module__", None) in _STANDARD_MODULES:
                return _evaluated(base, owner)
    return cls


def _with_bounds(hint: Any) -> Any:
    """`hint` with the bounds of its open type variables, which pydantic would write as `Any`."""
    if isinstance(hint, TypeVar) and hint.__bound__ is not None:
        return _evaluated(hint.__bound__, hint)
    if not isinstance(hint, type) or not is_record_type(hint):
        return hint
    metadata = getattr(hint, "__pydantic_generic_metadata__", None)
    variables = metadata["parameters"] if metadata else getattr(hint, "__parameters__", ())
    bounds = tuple(map(_with_bounds, variables))
    if bounds == tuple(variables):
        return hint
    return hint[bounds]  # type: ignore[index]


def _evaluated(hint: Any, owner: Any) -> Any:
    """`hint`, with its quoted names looked up in the module of `owner`."""
    namespace = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    return with_placeholders(lambda names: resolve(hint, namespace, names))


def recover_containers(graph: Graph, hint: Any) -> None:
    """Note in `graph.containers` what `with_plain_containers` leaves: subclasses, and those in records or aliases.

    The same goes for the bound of a type variable, in a generic record that is another's field.
    """
    if not any(_is_opaque_container(node) or is_written_as_any(node) for node in graph.walk(graph.root)):
        return
    waiting, seen = [(graph.root, hint)], set()
    for node, annotation in waiting:
        if id(node) in seen:
            continue
        seen.add(id(node))
        if is_written_as_any(node):
            if bounds := _bounds_in(annotation):
                graph.containers[id(node)] = union_of(bounds)
        elif is_record(node):
            waiting += _annotated_fields(graph, node, annotation)
        elif _is_opaque_container(node):
            uses = list(_uses_of(node["cls"], annotation))
            written = [with_plain_containers(each if get_args(each) else _standard_base(node["cls"])) for each in uses]
            if written != uses:
                graph.containers[id(node)] = union_of(written)
        else:
            waiting += [(each, annotation) for each in graph.below(node)]


def is_written_as_any(node: Node) -> bool:
    """Whether pydantic would write all of a value's fields: under `SerializeAsAny`, or for a type variable."""
    return node.get("serialization") == {"type": "any"}


def _bounds_in(hint: Any) -> list[Any]:
    """The bounds of the type variables in `hint`, but for those under `SerializeAsAny`."""
    if isinstance(hint, TypeVar) and hint.__bound__ is not None:
        return [_with_bounds(hint)]
    if any(type(each) is SerializeAsAny for each in getattr(hint, "__metadata__", ())):
        return []
    return [bound for argument in get_args(hint) for bound in _bounds_in(argument)]


def _is_opaque_container(node: Node) -> bool:
    return node["type"] == "is-instance" and (hasattr(node["cls"], "__iter__") or names_attributes(node["cls"]))


def _annotated_fields(graph: Graph, record: Node, annotation: Any) -> list[tuple[Node, Any]]:
    """The node and the annotation of each field of `record`, which stands somewhere in `annotation`."""
    cls: Any = record.get("cls")
    if record["type"] == "model":
        hints = {name: field.rebuild_annotation() for name, field in cls.__pydantic_fields__.items()}
        if record.get("root_model"):
            return [(record["schema"], hints["root"])]
    elif cls is None:
        return []
    else:
        cls = instance_class(record)
        hints = with_placeholders(lambda names: get_type_hints(cls, None, names, include_extras=True))
        variables, uses = getattr(cls, "__parameters__", ()), list(_uses_of(cls, annotation))
        given = dict.fromkeys(variables, UNREADABLE)  # unless the annotation leaves no doubt
        if uses and uses.count(uses[0]) == len(uses):
            given = dict(zip(variables, get_args(uses[0]), strict=False))
        hints = {name: substituted(hint, given) for name, hint in hints.items()}
    return [(field["schema"], hints.get(name)) for name, field in fields_of(graph.field_list(record)).items()]


def _uses_of(cls: type, hint: Any, within: tuple[Any, ...] = ()) -> Iterator[Any]:
    """The outermost places in `hint` that are of the class `cls`, each with its type arguments."""
    meant = unalias(getattr(hint, "__supertype__", hint))
    if (get_origin(meant) or meant) is cls:
        yield meant
    elif hint not in within:  # an alias may be recursive
        for argument in get_args(meant):
            yield from _uses_of(cls, argument, (*within, hint))
