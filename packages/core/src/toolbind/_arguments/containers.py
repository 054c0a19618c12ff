"""Readers for lists, tuples and maps."""

import contextlib
import functools
from dataclasses import replace
from typing import Any

from pydantic_core import ValidationError

from .._types.nodes import ANY, Graph, Node, item_schema
from .faults import MAX_FAULTS, Faults, Path, Read, faults_of
from .records import record_reader
from .site import Site

_LONG = 1000
CHANGES_TEXT = frozenset({"strip_whitespace", "to_lower", "to_upper"})


def collection_reader(node: Node, site: Site) -> Read:
    items = item_schema(node) or ANY
    read_item, untouched = site.reader(items), site.untouched(items)
    is_lazy = node["type"] == "generator"
    until_first_fault = functools.cache(
        lambda: site.graph.validator({"type": "list", "items_schema": items, "fail_fast": True}, site.config)
    )

    def read(value: Any, path: Path, faults: Faults) -> Any:
        if (given := site.container(list, value, path, faults)) is None:
            return value
        result, known = given, len(faults)
        if not untouched.issuperset(map(type, given)):
            for index, item in enumerate(given):
                if (mended := read_item(item, (*path, index), faults)) is not item:
                    result = given.copy() if result is given else result
                    result[index] = mended
                if len(faults) > MAX_FAULTS:
                    break
        # pydantic checks lazy items only as the function pulls them, which is too late to refuse the call. Inside a
        # class it can't be stopped at the first fault, and a million faults take far more memory than their text.
        if len(faults) == known and (is_lazy or (len(given) > _LONG and site.config and not site.lenient)):
            try:
                until_first_fault().validate_python(result, **site.overrides)
            except ValidationError as error:
                faults += faults_of(error, result, path)
                return []
        return result

    return read


def tuple_reader(node: Node, site: Site) -> Read:
    is_named = node["type"] == "named-tuple"
    items = [field["schema"] for field in node["fields"]] if is_named else node["items_schema"]
    readers = [site.reader(item) for item in items]
    variadic = node.get("variadic_item_index")
    by_name = record_reader(node, site) if is_named else None

    def read(value: Any, path: Path, faults: Faults) -> Any:
        if by_name and type(value) is dict:
            return by_name(value, path, faults)
        if (given := site.container(list, value, path, faults)) is None:
            return value
        each = readers
        if variadic is not None:
            repeats = len(given) - len(readers) + 1
            each = [*readers[:variadic], *[readers[variadic]] * repeats, *readers[variadic + 1 :]]
        mended = [reader(item, (*path, i), faults) for i, (reader, item) in enumerate(zip(each, given, strict=False))]
        changed = any(new is not old for new, old in zip(mended, given, strict=False))
        return [*mended, *given[len(mended) :]] if changed else given

    return read


def keeps_keys_apart(mapping: Node, graph: Graph) -> bool:
    """False if two keys of the text could become one, as "1" and "01" do for an int."""
    keys = graph.resolve(mapping.get("keys_schema", ANY))
    if keys["type"] == "enum":
        return keys.get("sub_type") in (None, "str") and not keys.get("missing")
    return keys["type"] in ("str", "any") and not keys.keys() & CHANGES_TEXT


def mapping_reader(node: Node, site: Site) -> Read:
    keys = node.get("keys_schema", ANY)
    values = node.get("values_schema", {"type": "int"} if node["type"] == "counter" else ANY)
    read_key = replace(site, config={}).reader(keys)  # JSON keys are strings, so "7" for an int is no slip
    read_value, plain_keys, plain_values = site.reader(values), site.untouched(keys), site.untouched(values)

    def read(value: Any, path: Path, faults: Faults) -> Any:
        if (given := site.container(dict, value, path, faults)) is None:
            return value
        if plain_keys.issuperset(map(type, given)) and plain_values.issuperset(map(type, given.values())):
            return given
        result, changed = {}, False
        for key, item in given.items():
            at = (*path, key)
            new_key = key if type(key) in plain_keys else read_key(key, at, faults)
            new_key = key if type(new_key) in (list, dict) else new_key  # neither can be a key
            if new_key in result:
                faults.append((at, "duplicate key"))
            result[new_key] = mended = item if type(item) in plain_values else read_value(item, at, faults)
            changed = changed or mended is not item or new_key is not key
            if len(faults) > MAX_FAULTS:
                break
        return result if changed else given

    if keeps_keys_apart(node, site.graph):
        return read
    all_keys = site.graph.validator({"type": "set", "items_schema": keys, "fail_fast": True})

    def read_distinct(value: Any, path: Path, faults: Faults) -> Any:
        result = read(value, path, faults)
        if type(result) is dict and not faults:
            with contextlib.suppress(ValidationError):  # it is reported with the rest
                if len(all_keys.validate_python(list(result), **site.overrides)) < len(result):
                    faults.append((path, "two of the keys mean the same"))
        return result

    return read_distinct
