"""Tool definitions, and Anthropic's strict mode."""

import functools
import re
from collections import Counter
from typing import Any

from anthropic.types import ToolUnionParam

from toolbind import DefinitionError, kit

_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid")
_BEYOND_SIMPLE_PATTERNS = re.compile(r"\(\?<?[=!]|\\[1-9bB]")
_PER_REQUEST = Counter({"strict tools": 20, "optional parameters": 24, "parameters with a union type": 16})


def _keeps(keyword: str, value: Any) -> bool:
    if keyword == "pattern":
        return not _BEYOND_SIMPLE_PATTERNS.search(value)
    return keyword == "default" or value in {"format": _FORMATS, "minItems": (0, 1)}.get(keyword, ())


_RULES = kit.StrictRules(keeps=_keeps, requires_all=False, allows_recursion=False)


def definitions(tools: kit.Tools, *, strict: bool | None = None) -> list[ToolUnionParam]:
    """The value for `tools=`. With `strict=None`, tools are strict, in order, as far as one request allows."""
    toolset, hosted = kit.split_tools(tools)
    names, used = kit.wire_names(toolset), Counter[str]()
    result: list[Any] = []
    for tool in toolset:
        if schema := kit.strict_schema(tool, _RULES, strict):
            total = used + _cost(schema) + Counter(["strict tools"])
            if not (excess := total - _PER_REQUEST):
                used = total
            elif strict:
                what = next(iter(excess))
                raise DefinitionError(f"{tool.name} can't be strict: a request takes {_PER_REQUEST[what]} {what}.")
            else:
                schema = None
        definition: dict[str, Any] = {"name": names.wire(tool.name), "input_schema": schema or kit.loose_schema(tool)}
        definition |= {"description": tool.description} if tool.description else {}
        result.append(definition | ({"strict": True} if schema else {}))
    return [*result, *kit.plain(hosted)]


def _cost(root: dict[str, Any]) -> Counter[str]:
    """A definition counts each time that it is used."""

    @functools.cache
    def of_definition(ref: str) -> Counter[str]:
        return of(root["$defs"][ref.rpartition("/")[2]])

    def of(schema: dict[str, Any]) -> Counter[str]:
        if "$ref" in schema:
            return of_definition(schema["$ref"])
        cost = Counter[str]()
        for name, each in schema.get("properties", {}).items():
            cost["optional parameters"] += name not in schema["required"]
            cost["parameters with a union type"] += "anyOf" in each or isinstance(each.get("type"), list)
        kit.map_subschemas({k: v for k, v in schema.items() if k != "$defs"}, lambda child: cost.update(of(child)))
        return cost

    return of(root)
