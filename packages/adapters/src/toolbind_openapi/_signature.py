"""An operation's parameters as a tool's: their names, their schema, and who supplies each."""

from ._api import Api
from ._document import Schema
from ._media_types import MULTIPART, base_type, is_form, is_json, is_text
from ._operations import Body, Operation, Parameter
from ._shapes import Shape, all_properties, shapes_of

_FILE_NOTE = "A file: its text, or a data URI such as data:image/png;name=a.png;base64,..."

WHOLE_BODY = "request"
"""The location of a parameter that is all of the body, and not one of its properties."""


class Signature:
    """The parameters of one tool.

    Attributes:
        from_model: The parameters that the model sets, by the names that it knows them by.
        from_context: The others that the tool sends, each with its key in the context.
        nested_keys: The context's keys that fill a property within one of the model's parameters.
        context_keys: Every key of the context that the tool needs.
        hidden_properties: The body's properties that the model mustn't set, even where the body takes any name.
        body_properties: The names of all the body's properties.
        files: Those that are sent as files, which only multipart can do.
        missing_secrets: The body's required properties that are hidden as secrets, and that nothing fills.
    """

    def __init__(self, operation: Operation, api: Api) -> None:
        self.from_context: list[tuple[str, Parameter]] = []
        self.hidden_properties: set[str] = set()
        self.body_properties: set[str] = set()
        self.files: set[str] = set()
        self.missing_secrets: list[str] = []
        self._body = operation.body
        self._shapes: list[Shape] = []
        visible = []
        for parameter in [*operation.parameters, *self._body_parameters(api)]:
            key = api.context_keys.key_for(parameter.name)
            if key is None and not api.credentials.is_hidden(parameter, self._body):
                visible.append(parameter)
                continue
            if key is not None:
                self.from_context.append((key, parameter))
            if parameter.location == "body":
                self.hidden_properties.add(parameter.name)
                if key is None and parameter.is_required and api.credentials.is_secret_property(parameter):
                    self.missing_secrets.append(parameter.name)
        self.from_model = _by_unique_name(visible)
        self.nested_keys = api.context_keys.nested_in([self.extra_properties, *(each.schema for each in visible)])
        self.context_keys = list(dict.fromkeys([*(key for key, _ in self.from_context), *self.nested_keys]))

    @property
    def extra_properties(self) -> Schema | None:
        """The schema of the properties that the body takes without listing them, if it takes any."""
        for shape in self._shapes:
            if shape.extras is True:
                return {}
            if isinstance(shape.extras, dict):
                return shape.extras
        return None

    @property
    def has_body_properties(self) -> bool:
        """Whether the body is an object that is put together from parameters."""
        return bool(self._shapes)

    def _body_parameters(self, api: Api) -> list[Parameter]:
        """A parameter for each of the body's properties, or else one for all of it."""
        body = self._body
        if body is None:
            return []
        shapes = shapes_of(body.schema, api.schemas)
        objects = [shape for shape in shapes if shape.is_object]
        properties = all_properties(objects)
        if not is_structured(body, has_properties=bool(properties)):
            return [Parameter("body", WHOLE_BODY, _raw_schema(body), body.is_required)]
        self.body_properties = set(properties)
        if body.multipart or base_type(body.media_type) == MULTIPART:
            self.files = {name for name, schema in properties.items() if api.schemas.takes_files(schema)}
        for name in self.files:
            properties[name] = _noted(properties[name], api.schemas.translate(properties[name]), _FILE_NOTE)
        # Where the context fills a property, the body's other forms would let the model go without it.
        is_always_object = len(objects) == len(shapes) or any(map(api.context_keys.key_for, properties))
        is_free_form = not properties and any(shape.extras is not False for shape in objects)
        if not objects or not is_always_object or is_free_form:
            return [Parameter("body", WHOLE_BODY, body.schema, body.is_required)]
        self._shapes = objects
        required: set[str] = set()
        if body.is_required:
            required = set.intersection(*(set(shape.required) for shape in objects))
        return [Parameter(name, "body", schema, name in required) for name, schema in properties.items()]

    def schema(self) -> Schema:
        """The tool's schema, whose properties are still OpenAPI's schemas. A note says what `rules` adds."""
        schema: Schema = {"type": "object", "properties": {name: each.schema for name, each in self.from_model.items()}}
        if required := [name for name, each in self.from_model.items() if each.is_required]:
            schema["required"] = required
        extras = self.extra_properties
        schema["additionalProperties"] = extras or extras is not None  # True for an empty schema, False for none
        choices = [[name for name in each["required"] if name not in required] for each in self._alternatives()]
        if choices and all(choices):
            listed = "; or ".join(dict.fromkeys(", ".join(names) for names in choices))
            schema["description"] = f"The request's body needs: {listed}."
        return schema

    def rules(self) -> Schema:
        """What the body requires beyond `schema`. Providers refuse these keywords at a schema's root."""
        alternatives = self._alternatives()
        if self._body is None or not alternatives:
            return {}
        rule: Schema = {"anyOf": alternatives}
        if len(alternatives) == 1:
            rule = {"required": alternatives[0]["required"]}
        if self._body.is_required:
            return {"allOf": [rule]}
        has_body = [{"required": [name]} for name, each in self.from_model.items() if each.location == "body"]
        if not has_body:
            return {}
        return {"if": {"anyOf": has_body}, "then": rule}

    def _alternatives(self) -> list[Schema]:
        """Each form of the body, under the names that the model knows."""
        names = {each.name: name for name, each in self.from_model.items() if each.location == "body"}
        return [
            {
                "properties": {names[name]: each for name, each in shape.properties.items() if name in names},
                "required": [names[name] for name in shape.required if name in names],
            }
            for shape in self._shapes
        ]


def is_structured(body: Body, has_properties: bool) -> bool:
    """Whether the body is written from JSON data. Any other is text or bytes that the model gives as they are."""
    kind = base_type(body.media_type)
    return is_json(kind) or is_form(kind) or (kind in ("*/*", "application/*") and has_properties)


def _raw_schema(body: Body) -> Schema:
    note = f"The request's body, as {body.media_type}."
    if not is_text(body.media_type):
        note = f"{note} {_FILE_NOTE}"
    return _noted({"type": "string"}, body.schema, note)


def _noted(node: Schema, described: Schema, note: str) -> Schema:
    """`node`, with the description of `described` and then `note`."""
    return node | {"description": f"{described.get('description', '')} {note}".lstrip()}


def _by_unique_name(parameters: list[Parameter]) -> dict[str, Parameter]:
    """The parameters by name. A name that comes again gets its location as a prefix."""
    named: dict[str, Parameter] = {}
    taken = {parameter.name for parameter in parameters}
    for parameter in parameters:
        name = parameter.name
        if name in named:
            while name in taken:
                name = f"{parameter.location}_{name}"
            taken.add(name)
        named[name] = parameter
    return named
