"""The quick way to write a result: pydantic's serializer alone, for a value that is exactly of a plain declared type.

pydantic trusts a value to match its type, so that is checked first.
"""

import datetime as dt
import functools
from collections.abc import Callable, Collection
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Any

from pydantic_core import SchemaSerializer

from .._types.classes import proxy_class
from .._types.kinds import Shape
from .._types.late_fields import late_fields
from .._types.nodes import ANY, Graph, Node, arms, choice_values, fields_of, map_children, shape_of
from .layout import serialized_node, without_serialization
from .values import SCALARS

Check = Callable[[Collection[Any]], bool]
"""Whether all of these values are exact. It may also raise `AttributeError` or `KeyError` for a missing field."""

_DICTS, _STRINGS = frozenset({dict}), frozenset({str})
_MAX_NODES = 500  # more than that means a much linked type


class _NotPlain(Exception):
    """The type has something in it that pydantic can't be trusted to write alone."""


class ExactWriter:
    """Writes values that are exactly of a plain type. Ask `accepts` before `to_json` or `to_data`."""

    def __init__(self, graph: Graph, config_for: Callable[[Node], Node], exclude_none: bool) -> None:
        self._graph, self._config_for, self._nodes = graph, config_for, 0
        self._scalars = set(SCALARS) - {dt.timedelta}  # pydantic writes a long one in years
        self._definitions: dict[str, Node] = {}
        self._recursive_checks: dict[str, Any] = {}
        self._check: Check = lambda values: False
        try:
            schema, check = self._plan(graph.root, ())
        except _NotPlain:
            return
        self._check = check or self._are_scalars
        serializer = SchemaSerializer(Graph(schema, self._definitions).with_definitions(schema), config_for({}))  # type: ignore[arg-type]
        self.to_json = functools.partial(serializer.to_json, exclude_none=exclude_none, warnings=False)
        self.to_data = functools.partial(serializer.to_python, mode="json", exclude_none=exclude_none, warnings=False)

    def accepts(self, value: Any) -> bool:
        try:
            return self._check([value])
        except (AttributeError, KeyError, RecursionError):
            return False

    def _are_scalars(self, values: Any) -> bool:
        return self._scalars.issuperset(map(type, values))

    def _plan(self, node: Node, within: tuple[int, ...]) -> tuple[Node, Check | None]:
        """The schema to write `node` by, and the check of its values. None stands for the check of scalars."""
        node = serialized_node(self._graph, node)
        ref = str(id(node))
        if id(node) in within:
            self._recursive_checks.setdefault(ref, None)
            return {"type": "definition-ref", "schema_ref": ref}, lambda values: self._recursive_checks[ref](values)
        self._nodes += 1
        if self._nodes > _MAX_NODES or "serialization" in node or node.get("root_model"):
            raise _NotPlain
        schema, check = self._plan_kind(node, (*within, id(node)))
        if ref not in self._recursive_checks:
            return schema, check
        self._definitions[ref], self._recursive_checks[ref] = schema | {"ref": ref}, check
        return {"type": "definition-ref", "schema_ref": ref}, check

    def _plan_kind(self, node: Node, within: tuple[int, ...]) -> tuple[Node, Check | None]:
        kind = node["type"]
        if kind == "any" or (shape_of(node) is Shape.SCALAR and kind != "bytes"):
            if not self._are_scalars(choice_values(node)):
                raise _NotPlain
            if kind == "enum":
                self._scalars.add(node["cls"])
            return without_serialization(node), None
        if kind == "nullable":
            schema, check = self._plan(node["schema"], within)
            return {"type": "nullable", "schema": schema}, check and _unless_none(check)
        if kind == "list":
            schema, check = self._plan(node.get("items_schema", ANY), within)
            return {"type": "list", "items_schema": schema}, self._lists(check)
        if kind == "dict" and node.get("keys_schema", ANY)["type"] in ("str", "any"):
            self._plan(node.get("keys_schema", ANY), within)
            schema, check = self._plan(node.get("values_schema", ANY), within)
            return {"type": "dict", "values_schema": schema}, self._dicts(check)
        if kind in ("model", "dataclass", "typed-dict"):
            return self._record(node, within)
        if shape_of(node) is Shape.UNION:
            return self._union([self._plan(arm, within) for arm in arms(node)])
        raise _NotPlain

    def _lists(self, check: Check | None) -> Check:
        each = check or self._are_scalars

        def check_lists(values: Collection[Any]) -> bool:
            for value in values:  # noqa: SIM110  (a generator takes twice as long)
                if type(value) is not list or not each(value):
                    return False
            return True

        return check_lists

    def _dicts(self, check: Check | None) -> Check:
        each = check or self._are_scalars
        return lambda values: (
            _DICTS.issuperset(map(type, values))
            and _STRINGS.issuperset(map(type, chain.from_iterable(values)))
            and each(list(chain.from_iterable(map(dict.values, values))))
        )

    def _union(self, plans: list[tuple[Node, Check | None]]) -> tuple[Node, Check | None]:
        if not any(check for _, check in plans):
            return ANY, None
        checks = {getattr(schema.get("cls"), "original", None): check for schema, check in plans if check}
        if None in checks or len(checks) < len(plans):  # only distinct classes tell their arm at a glance
            raise _NotPlain

        def check(values: Collection[Any]) -> bool:
            classes = set(map(type, values))
            return all(checks[cls]([value for value in values if type(value) is cls]) for cls in classes)

        choices = {cls: schema for cls, (schema, _) in zip(checks, plans, strict=True)}
        return {"type": "tagged-union", "choices": choices, "discriminator": type}, check

    def _record(self, node: Node, within: tuple[int, ...]) -> tuple[Node, Check]:
        listed, config, kind = self._graph.field_list(node), self._config_for(node), node["type"]
        fields = fields_of(listed)
        is_open = "allow" in (config.get("extra_fields_behavior"), listed.get("extra_behavior"))
        keys = {field.get("serialization_alias", name) for name, field in fields.items()}
        if is_open or listed.get("computed_fields") or len(keys) < len(fields) or not fields or late_fields(node):
            raise _NotPlain
        plans = {name: self._plan(field["schema"], within) for name, field in fields.items()}
        getter: Any = attrgetter if kind == "dataclass" else itemgetter
        nested = [(getter(name), check) for name, (_, check) in plans.items() if check]
        plain = [name for name, (_, check) in plans.items() if not check]
        get_plain = _tuple_getter(getter, plain)
        cls = dict if kind == "typed-dict" else node["cls"]
        scalars, is_model = self._scalars, kind == "model"

        def check(values: Collection[Any]) -> bool:
            for value in values:
                if type(value) is not cls:
                    return False
                fields = value.__dict__ if is_model else value
                for get, each in nested:
                    if not each((get(fields),)):
                        return False
                for item in get_plain(fields):
                    if type(item) not in scalars:
                        return False
            return True

        schemas = iter(schema for schema, _ in plans.values())
        inner = without_serialization(listed)
        inner |= map_children({"fields": listed["fields"]}, lambda field: field | {"schema": next(schemas)})
        if kind == "typed-dict":
            return inner | {"config": config}, check
        return without_serialization(node) | {"config": config, "cls": proxy_class(node), "schema": inner}, check


def _tuple_getter(getter: Any, names: list[str]) -> Callable[[Any], tuple[Any, ...]]:
    """`getter(*names)`, but giving a tuple for fewer than two names too."""
    if not names:
        return lambda fields: ()
    if len(names) == 1:
        names = names * 2
    return getter(*names)  # type: ignore[no-any-return]


def _unless_none(check: Check) -> Check:
    return lambda values: check([value for value in values if value is not None])
