"""Do the tool calls fit their tools' schemas?"""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator
from typing import Any

from toolbind.kit import describe_content

from .._data.expected import to_json_data
from .._data.metrics import BooleanMetric
from .._errors import EvaluationError
from .._text import clip, list_some
from .base import Evaluator
from .patterns import UnreadableArguments, read_arguments
from .sample import Sample


class ToolCallValidity(Evaluator):
    """Whether every call names one of the `ToolDefinitions` and fits its schema."""

    _metric_type = BooleanMetric

    def __init__(self, *, name: str = "ToolCallValidity") -> None:
        self.metric_names = (name,)

    def measure(self, sample: Sample) -> BooleanMetric:
        definitions = map(describe_content, sample._tools_in_play().contents)
        tools = {tool.name: tool for tool in map(_Tool.read, definitions)}
        calls, faults = sample.calls, []
        for call in calls:
            if call.name not in tools:
                faults.append(f"{call.name} is not a known tool.")
            elif isinstance(arguments := read_arguments(call), UnreadableArguments):
                faults.append(f"{call.name}: {arguments.cause}.")
            else:
                faults += tools[call.name].faults(
                    arguments if isinstance(call.arguments, str) else to_json_data(arguments)
                )
        reason = list_some(faults, separator=" ") or ("Every call fits its tool." if calls else "No tool was called.")
        return BooleanMetric(self.metric_names[0], not faults, reason)


class _Tool:
    """One of the `ToolDefinitions`, with the validator for its schema."""

    def __init__(self, definition: dict[str, Any]) -> None:
        self.name: str = definition["name"]
        self._definition = definition

    @staticmethod
    @functools.lru_cache(maxsize=1024)
    def read(text: str) -> _Tool:
        return _Tool(json.loads(text))

    @functools.cached_property
    def _validator(self) -> Any:
        import jsonschema
        import referencing

        schema = self._definition["parameters"]
        kind: Any = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        try:
            kind.check_schema(schema)
        except jsonschema.SchemaError as error:
            raise EvaluationError(f"The schema of {self.name} is not valid: {clip(error.message, 300)}") from error
        check_properties = kind.VALIDATORS["properties"]

        def skip_optional_nulls(validator: Any, properties: Any, instance: Any, schema: Any) -> Any:
            if isinstance(instance, dict):
                required = schema.get("required", ())
                instance = {key: value for key, value in instance.items() if value is not None or key in required}
            return check_properties(validator, properties, instance, schema)

        if self._definition.get("null_means_default"):
            extend: Any = jsonschema.validators.extend
            kind = extend(kind, {"properties": skip_optional_nulls})
        # Without a registry of its own, jsonschema fetches remote references.
        return kind(schema, registry=referencing.Registry())

    def faults(self, arguments: dict[str, Any]) -> Iterator[str]:
        from referencing.exceptions import Unresolvable

        try:
            for error in self._validator.iter_errors(arguments):
                yield f"{self.name}{error.json_path.removeprefix('$')}: {clip(error.message, 300)}."
        except Unresolvable as error:
            raise EvaluationError(f"The schema of {self.name} refers to {error.ref}, which it doesn't hold.") from error
