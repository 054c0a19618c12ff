"""The reader for objects with named fields: models, dataclasses, typed dicts, and the arguments themselves."""

import functools
from typing import Any

from .._types.nodes import ANY, Node, alias_paths, fields_of, is_required
from .faults import MAX_FAULTS, Faults, Path, Read
from .site import Site


def own_extra(node: Node, config: Node) -> str | None:
    """What the class itself says about unknown keys."""
    return "allow" if node.get("extra_behavior") == "allow" else config.get("extra_fields_behavior")


def _paths_of(name: str, field: Node, site: Site) -> list[list[Any]]:
    """The places that may carry a field, the schema's first."""
    paths = alias_paths(field) if site.config.get("validate_by_alias", site.options.by_alias) else []
    by_name = [[name]] if site.config.get("validate_by_name") or not paths else []
    return sorted(paths + [path for path in by_name if path not in paths], key=lambda path: len(path) > 1)


def _further_down(steps: list[Any], read: Read) -> Read:
    """`read`, applied to the value that the rest of an `AliasPath` leads to."""
    if not steps:
        return read
    step, below = steps[0], _further_down(steps[1:], read)

    def read_step(value: Any, path: Path, faults: Faults) -> Any:
        try:
            item = value[step]
        except (LookupError, TypeError):
            return value
        if type(value) in (dict, list) and (mended := below(item, (*path, step), faults)) is not item:
            value = value.copy()
            value[step] = mended
        return value

    return read_step


def _both(first: Read, second: Read) -> Read:
    return lambda value, path, faults: second(first(value, path, faults), path, faults)


def _moving(places: dict[str, list[Any]], read: Read) -> Read:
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


def record_reader(node: Node, site: Site) -> Read:
    readers: dict[str, Read] = {}
    untouched: dict[str, frozenset[type]] = {}
    null_is_default: set[str] = set()
    floats: set[str] = set()
    names: list[str] = []
    required: list[list[str]] = []
    synonyms: list[list[str]] = []
    moved: dict[str, list[Any]] = {}
    for name, field in fields_of(node).items():
        if not field.get("init", True):
            continue
        paths = _paths_of(name, field, site)
        if len(paths[0]) > 1 and not site.lenient and all(name != path[0] for path in paths):
            moved[name] = paths[0]
            paths = [[name], *paths]
        schema = field["schema"]
        for key, *steps in paths:
            reader = _further_down(steps, site.reader(schema))
            if steps or key in readers:  # the key is not this field's alone
                readers[key] = _both(readers[key], reader) if key in readers else reader
                untouched[key] = frozenset()
                floats.discard(key)
                null_is_default.discard(key)
                continue
            readers[key], untouched[key] = reader, site.untouched(schema)
            if schema["type"] == "float" and not site.options.converters:
                floats.add(key)
            if site.graph.null_means_default(field):
                null_is_default.add(key)
        keys, direct = [path[0] for path in paths], [path[0] for path in paths if len(path) == 1]
        names.append(keys[0])
        required += [keys] if is_required(field) and not site.lenient else []
        synonyms += [direct] if len(direct) > 1 else []
    max_depth = site.options.max_depth
    usually_required = frozenset(keys[0] for keys in required)

    extra = own_extra(node, site.config) or site.options.unknown_arguments
    read_extra = site.reader(node.get("extras_schema", ANY))
    hidden = node.get("metadata", {}).get("hidden", ())
    valid = f"The valid names are: {', '.join(names)}" if names else "None is taken here"
    left_to_pydantic = site.lenient and site.overrides["extra"] == "forbid"

    def read(value: Any, path: Path, faults: Faults) -> Any:
        given = value if type(value) is dict and len(path) < max_depth else site.container(dict, value, path, faults)
        if given is None:
            return value
        result, unknown = given, False
        for key, item in given.items():
            if type(item) in untouched.get(key, ()) or (type(item) is float and key in floats and item - item == 0):
                continue
            mended: Any = _DROP
            if key in readers:
                if item is not None or key not in null_is_default:
                    mended = readers[key](item, (*path, key), faults)
            elif key in hidden:
                if extra != "ignore" and site.options.unknown_arguments != "ignore":
                    faults.append((path, f"one of the names is unknown. {valid}"))  # not named, as it is hidden
            elif extra == "allow":
                mended = read_extra(item, (*path, key), faults)
            elif extra == "ignore" or left_to_pydantic:
                continue
            else:
                faults.append(((*path, key), "unknown name" if unknown else f"unknown name. {valid}"))
                unknown = True
            if mended is not item:
                result = given.copy() if result is given else result
                if mended is _DROP:
                    del result[key]
                else:
                    result[key] = mended
            if len(faults) > MAX_FAULTS:
                break
        if not given.keys() >= usually_required:
            faults += [((*path, keys[0]), "required, but missing") for keys in required if not given.keys() & keys]
        for keys in synonyms:
            if len(sent := [key for key in keys if key in given]) > 1:
                faults.append(((*path, sent[0]), f"sent twice, also as {sent[1]}"))
        return result

    return _moving(moved, read) if moved else read


_DROP = object()
