"""The reader for objects with named fields: models, dataclasses, typed dicts, and the arguments themselves."""

import functools
from collections.abc import Iterator
from typing import Any

from .._types.nodes import ANY, Graph, Node, alias_paths, fields_of, is_required
from .context import ReaderContext
from .faults import MAX_FAULTS, Faults, Path, Read, with_item


def own_extra(node: Node, config: Node) -> str | None:
    """What the class itself says about unknown keys."""
    return "allow" if node.get("extra_behavior") == "allow" else config.get("extra_fields_behavior")


def hidden_keys(node: Node, graph: Graph) -> set[str]:
    """The keys of `node` that the schema leaves out, which a model can't set and is never told of."""
    keys = set(node.get("metadata", {}).get("hidden", ()))
    for name, field in fields_of(node).items():
        if id(field) in graph.hidden:
            keys |= {name, *(path[0] for path in alias_paths(field))}
    return keys


def settable_fields(node: Node, context: ReaderContext) -> Iterator[tuple[str, Node, list[list[Any]]]]:
    """The fields that a model may set, each with its name and the paths that may carry it, the schema's first."""
    by_alias = context.config.get("validate_by_alias", context.options.by_alias)
    for name, field in fields_of(node).items():
        if field.get("init", True) and id(field) not in context.graph.hidden:
            paths = alias_paths(field) if by_alias else []
            if [name] not in paths and (context.config.get("validate_by_name") or not paths):
                paths = [*paths, [name]]
            yield name, field, sorted(paths, key=lambda path: len(path) > 1)


def _at_path(steps: list[Any], read: Read) -> Read:
    """`read`, applied to the value that the rest of an `AliasPath` leads to."""
    if not steps:
        return read
    step, below = steps[0], _at_path(steps[1:], read)

    def read_step(value: Any, path: Path, faults: Faults) -> Any:
        try:
            item = value[step]
        except (LookupError, TypeError):
            return value
        if type(value) in (dict, list) and (coerced := below(item, (*path, step), faults)) is not item:
            return with_item(value, value, step, coerced)
        return value

    return read_step


def _both(first: Read, second: Read) -> Read:
    return lambda value, path, faults: second(first(value, path, faults), path, faults)


def _moving_to_paths(places: dict[str, list[Any]], read: Read) -> Read:
    """The schema shows a field that has only an `AliasPath` by its name. Move it to where pydantic will look."""

    def read_moved(value: Any, path: Path, faults: Faults) -> Any:
        value = read(value, path, faults)
        if type(value) is not dict or value.keys().isdisjoint(places):
            return value
        result = {key: item for key, item in value.items() if key not in places}
        for name in [name for name in places if name in value]:
            *steps, last = places[name]
            if steps[0] in value and steps[0] not in places:
                faults.append(((*path, name), f"sent twice, also under {steps[0]}"))
            else:
                functools.reduce(lambda parent, step: parent.setdefault(step, {}), steps, result)[last] = value[name]
        return result

    return read_moved


def record_reader(node: Node, context: ReaderContext, cls: type | tuple[()] = ()) -> Read:
    """The reader for the fields that `node` holds. An instance of `cls` passes as it is."""
    readers: dict[str, Read] = {}
    hidden = hidden_keys(node, context.graph)
    null_is_default = {name: name not in hidden for name, each in fields_of(node).items() if not each.get("init", True)}
    names: list[str] = []
    required: list[list[str]] = []
    synonyms: list[list[str]] = []
    moved: dict[str, list[Any]] = {}
    for name, field, paths in settable_fields(node, context):
        if len(paths[0]) > 1 and not context.lenient and all(name != path[0] for path in paths):
            moved[name] = paths[0]
            paths = [[name], *paths]
        for key, *steps in paths:
            null_is_default[key] = not steps and key not in readers and context.graph.null_means_default(field)
            reader = _at_path(steps, context.reader(field["schema"]))
            readers[key] = _both(readers[key], reader) if key in readers else reader
        names.append(paths[0][0])
        if is_required(field) and not context.lenient:
            required.append([path[0] for path in paths])
        if len(direct := [path[0] for path in paths if len(path) == 1]) > 1:
            synonyms.append(direct)

    extra = own_extra(node, context.config) or context.options.unknown_arguments
    read_extra = context.reader(node.get("extras_schema", ANY))
    valid = f"The valid names are: {', '.join(names)}" if names else "None is taken here"
    left_to_pydantic = context.lenient and context.overrides["extra"] == "forbid"

    def read(value: Any, path: Path, faults: Faults) -> Any:
        if isinstance(value, cls) or (given := context.container(dict, value, path, faults)) is None:
            return value
        result, dropped, unknown = given, set(), f"unknown name. {valid}"
        for key, item in given.items():
            if item is None and null_is_default.get(key):
                dropped.add(key)
            elif key in readers or (extra == "allow" and key not in hidden):
                if (coerced := readers.get(key, read_extra)(item, (*path, key), faults)) is not item:
                    result = with_item(given, result, key, coerced)
            elif key in hidden:
                if not context.is_validators_own(key.casefold()):
                    dropped.add(key)
                    if "ignore" not in (extra, context.options.unknown_arguments):
                        faults.append((path, f"one of the names is unknown. {valid}"))  # not named, as it is hidden
            elif extra != "ignore" and not left_to_pydantic:
                dropped.add(key)
                faults.append(((*path, key), unknown))
                unknown = "unknown name"
            if len(faults) > MAX_FAULTS:
                break
        for keys in required:
            if keys[0] not in given and given.keys().isdisjoint(keys):
                faults.append(((*path, keys[0]), "required, but missing"))
        for keys in synonyms:
            if len(sent := [key for key in keys if key in given]) > 1:
                faults.append(((*path, sent[0]), f"sent twice, also as {sent[1]}"))
        return {key: item for key, item in result.items() if key not in dropped} if dropped else result

    return _moving_to_paths(moved, read) if moved else read
