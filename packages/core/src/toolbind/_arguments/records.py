"""The reader for objects with named fields: models, dataclasses, typed dicts, and the arguments themselves."""

from typing import Any

from .._types.nodes import ANY, Node, fields_of, is_required
from .faults import MAX_FAULTS, Faults, Path, Read
from .site import Site


def own_extra(node: Node, config: Node) -> str | None:
    """What the class itself says about unknown keys."""
    return "allow" if node.get("extra_behavior") == "allow" else config.get("extra_fields_behavior")


def keys_of(name: str, field: Node, site: Site) -> dict[str, bool]:
    """The keys that may carry a field, the schema's first. False marks one that holds it further down."""
    alias = field.get("validation_alias")
    if alias is None or not site.config.get("validate_by_alias", site.options.by_alias):
        return {name: True}
    paths = [[alias]] if isinstance(alias, str) else alias if isinstance(alias[0], list) else [alias]
    return {path[0]: len(path) == 1 for path in paths} | ({name: True} if site.config.get("validate_by_name") else {})


def record_reader(node: Node, site: Site) -> Read:
    readers: dict[str, Read] = {}
    untouched: dict[str, frozenset[type]] = {}
    null_is_default: set[str] = set()
    floats: set[str] = set()
    names: list[str] = []
    required: list[list[str]] = []
    synonyms: list[list[str]] = []
    for name, field in fields_of(node).items():
        if not field.get("init", True):
            continue
        keys = keys_of(name, field, site)
        for key, is_direct in keys.items():
            schema = field["schema"] if is_direct else ANY
            readers[key], untouched[key] = site.reader(schema), site.untouched(schema)
            if schema["type"] == "float" and not site.options.converters:
                floats.add(key)
            if not is_required(field) and not site.graph.allows_none(schema):
                null_is_default.add(key)
        names.append(next(iter(keys)))
        required += [list(keys)] if is_required(field) and not site.lenient else []
        synonyms += [list(keys)] if len(keys) > 1 and all(keys.values()) else []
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

    return read


_DROP = object()
