"""Tools that have a JSON Schema and no signature."""

import json

import pytest

from core.support import call
from toolbind import (
    AIFunction,
    ArgumentError,
    BindingError,
    DefinitionError,
    DelegatingAIFunction,
    FromContext,
    FunctionCallContent,
    SerializerOptions,
    ToolCall,
    Toolset,
    ai_function,
)

POINT = {"type": "object", "properties": {"x": {"type": "integer"}, "y": {"type": "integer", "default": 0}}}
TREE = {"type": "object", "properties": {"size": {"type": "integer"}, "below": {"$ref": "#/$defs/tree"}}}
PATTERNS = {
    "type": "object",
    "patternProperties": {r"^n_\p{L}": {"type": "integer"}, "^at_": POINT},
    "additionalProperties": {"type": "boolean"},
}


def around(schema):
    return {"type": "object", "properties": {"value": schema}, "$defs": {"point": POINT, "tree": TREE}}


def tagged(kind, schema):
    return schema | {"properties": schema["properties"] | {"kind": {"const": kind}}}


class ByHand(AIFunction):
    def invoke(self, arguments=None, cancellation=None):
        return dict(arguments)


@pytest.fixture(params=["handler", "by hand"])
def make(request):
    if request.param == "handler":
        return lambda schema: ai_function(lambda **arguments: arguments, name="probe", json_schema=schema)
    return lambda schema: ByHand("probe", "", schema)


@pytest.mark.parametrize(
    ("schema", "sent", "checked"),
    [
        ({"type": "integer", "minimum": 3}, '"3"', 3),
        ({"type": "integer"}, "3.0", 3),
        ({"type": "number"}, '"1.5"', 1.5),
        ({"type": "boolean"}, '"false"', False),
        ({"enum": [1, 2]}, '"2"', 2),
        ({"type": ["integer", "string"]}, '"3"', "3"),
        ({"type": ["integer", "null"]}, "null", None),
        (
            {"type": "array", "items": {"$ref": "#/$defs/point"}},
            json.dumps('[{"x": "1", "y": null}]'),
            [{"x": 1, "y": 0}],
        ),
        ({"$ref": "#/$defs/tree"}, '{"below": {"below": {"size": "1"}}}', {"below": {"below": {"size": 1}}}),
        ({"allOf": [POINT, {"properties": {"z": {"type": "boolean"}}}]}, '{"z": "true"}', {"z": True, "y": 0}),
        ({"oneOf": [POINT | {"required": ["x"]}, TREE | {"required": ["size"]}]}, '{"x": "1"}', {"x": 1, "y": 0}),
        (POINT | {"additionalProperties": {"type": "integer"}}, '{"z": "1"}', {"z": 1, "y": 0}),
        (PATTERNS, '{"n_a": "1", "at_b": {"x": "2"}, "c": "true"}', {"n_a": 1, "at_b": {"x": 2, "y": 0}, "c": True}),
        (PATTERNS | {"properties": {"n_a": {"minimum": 1}}}, '{"n_a": "1"}', {"n_a": 1}),
        (POINT | {"patternProperties": {"^n_": {"type": "integer"}}}, '{"n_a": "1"}', {"n_a": 1, "y": 0}),
        ({"type": "array", "prefixItems": [{"type": "integer"}], "items": POINT}, '["1", {}]', [1, {"y": 0}]),
        ({"oneOf": [tagged("a", POINT), tagged("b", POINT)]}, '{"kind": "b"}', {"kind": "b", "y": 0}),
        (POINT | {"anyOf": [{"required": ["x"]}, {"maxProperties": 2}]}, '{"x": 1}', {"x": 1, "y": 0}),
        ({"anyOf": [POINT, {"properties": {"y": {"default": 1}}}]}, "{}", {}),
        (POINT | {"dependentRequired": {"x": ["z"]}}, '{"x": 1, "z": 2}', {"x": 1, "z": 2, "y": 0}),
        ({"anyOf": [{"not": {}}, POINT]}, '{"x": "1"}', {"x": 1, "y": 0}),
        ({"properties": {"n": {"anyOf": [{"not": {}}, {"type": "integer"}]}}}, '{"n": null}', {}),
        ({"properties": {"n": {"type": "integer", "nullable": True}}}, '{"n": null}', {}),  # not JSON Schema's keyword
        ({"type": "object"}, '{"anything": [1]}', {"anything": [1]}),
        ({"type": "object", "properties": {"n": {"type": "integer", "default": "none"}}}, "{}", {}),
    ],
)
def test_slips_are_coerced_and_defaults_added(make, schema, sent, checked):
    assert json.loads(make(around(schema)).invoke_json(f'{{"value": {sent}}}')) == {"value": checked}


@pytest.mark.parametrize(
    ("schema", "sent", "fault"),
    [
        ({"type": "integer"}, "true", "expected an integer"),
        ({"type": "integer"}, "1.00000000000000000001", "expected an integer"),
        ({"type": "integer", "maximum": 3}, '"4"', "value: 4 is greater than the maximum"),
        ({"type": "string", "pattern": "^a"}, '"b"', "does not match"),
        ({"type": "string", "format": "date"}, '"20300102"', "expected a date"),
        ({"type": "array", "items": POINT}, '[{"z": 1}]', r"value\[0\].z: unknown name"),
        ({"anyOf": [POINT, {"type": "null"}]}, '{"z": 1}', "unknown name"),
        ({"anyOf": [{"not": {}}, POINT]}, '{"z": 1}', "unknown name"),
        (POINT | {"required": ["x"]}, "{}", "x: required"),
        ({"not": {"type": "string"}}, '"a"', "not allowed"),
        (PATTERNS, '{"n_a": 1.0000000000000000001}', "n_a: expected an integer"),
        (PATTERNS | {"additionalProperties": False}, '{"c": 1}', "not allowed"),
        (POINT | {"patternProperties": {"^n_": {}}}, '{"z": 1}', "z: unknown name.* x, y, any that matches"),
        ({"prefixItems": [POINT]}, '[{"z": 1}]', "unknown name"),
        ({"items": POINT}, '[{"z": 1}]', "unknown name"),
        ({"additionalProperties": POINT}, '{"a": {"z": 1}}', "unknown name"),
        ({"$ref": "#point", "$defs": {"a": POINT | {"$anchor": "point"}}}, '{"z": 1}', "unknown name"),
        ({"$ref": "urn:point", "$defs": {"a": POINT | {"$id": "urn:point"}}}, '{"z": 1}', "unknown name"),
        ({}, "1e999", "finite"),
    ],
)
def test_the_rest_is_refused(make, schema, sent, fault):
    with pytest.raises(ArgumentError, match=fault):
        make(around(schema)).invoke_json(f'{{"value": {sent}}}')


@pytest.mark.parametrize("more", [{}, {"additionalProperties": False}, {"patternProperties": {"^n_": {}}}])
def test_unknown_names_can_be_dropped(more):
    options = SerializerOptions(unknown_arguments="ignore")
    tool = ai_function(lambda **sent: sent, name="probe", json_schema=POINT | more, serializer_options=options)
    assert tool.invoke({"x": 1, "z": 2}) == {"x": 1, "y": 0}


def test_half_a_surrogate_pair_is_refused_when_parsed_too(make, answer):
    tools = Toolset([make(around({"type": "string", "pattern": "^a"}))])
    (result,) = answer(tools, [FunctionCallContent("1", "probe", {"value": "a\ud800"})])
    assert isinstance(result.exception, ArgumentError) and "surrogate" in result.text


def test_a_union_at_the_root_takes_the_names_of_its_arms(make):
    tool = make(
        {"type": "object", "properties": {"id": {"type": "integer"}}, "anyOf": [POINT, TREE], "$defs": {"tree": TREE}}
    )
    assert tool.invoke_json('{"id": "1", "size": 2}') == '{"id":1,"size":2}'
    with pytest.raises(ArgumentError, match="unknown name"):
        tool.invoke_json('{"sise": 2}')


def test_the_approver_sees_the_checked_values_that_will_run(make, answer):
    asked = []
    tools = Toolset(
        [ai_function(make(POINT), requires_approval=True)],
        approve=lambda request: asked.append(request.arguments) or True,
    )
    valid, invalid = answer(tools, [call("probe", x="1"), call("probe", x="many")])
    assert asked == [valid.result] == [{"x": 1, "y": 0}] and invalid.is_error


def test_a_handler_has_trusted_parameters_that_no_open_schema_reaches():
    def handler(x, user: FromContext[str], call: ToolCall, y=5, secret="kept", **more):
        return [x, y, user, call.name, secret, more]

    tool = ai_function(handler, json_schema=POINT | {"required": ["x"], "additionalProperties": True})
    assert json.loads(tool.invoke_json('{"x": 1, "z": 2}', context={"user": "ann"})) == [
        1,
        0,
        "ann",
        "handler",
        "kept",
        {"z": 2},
    ]
    for name in "user", "secret":
        with pytest.raises(ArgumentError):
            tool.invoke_json(json.dumps({"x": 1, name: "root"}), context={"user": "ann"})


def trusting(x: FromContext[int], **rest): ...


@pytest.mark.parametrize(
    ("handler", "schema", "problem"),
    [
        (lambda **rest: 0, {"type": "array"}, "must describe an object"),
        (lambda **rest: 0, around({"type": "whole"}), "can't be used"),
        (lambda **rest: 0, around({"$ref": "file:///schemas/point.json"}), "can't be used"),
        (lambda x=0: 0, POINT, "no parameter 'y'"),
        (lambda x, y: 0, POINT, "'x'.*needs a default"),
        (trusting, POINT, "the application supplies"),
    ],
)
def test_a_handler_and_a_schema_that_do_not_agree_are_refused(handler, schema, problem):
    with pytest.raises(DefinitionError, match=problem):
        ai_function(handler, json_schema=schema)


@pytest.mark.parametrize("required", [True, [["n"]], [{"name": "n"}]])
def test_a_hand_written_tool_with_an_invalid_schema_still_has_its_names_and_types_checked(caplog, required):
    tool = ByHand("probe", "", {"type": "object", "properties": {"n": {"type": "integer"}}, "required": required})
    assert tool.invoke_json('{"n": "1"}') == '{"n":1}' and "can't be used" in caplog.text
    with pytest.raises(ArgumentError):
        tool.invoke_json('{"m": 1}')


def test_a_much_linked_schema_takes_no_exponential_time(make):
    definitions = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2, "title": "x"} for n in range(60)}
    schema = {"type": "object", "properties": {"value": {"$ref": "#/$defs/d0"}}, "$defs": definitions | {"d60": {}}}
    assert make(schema).invoke_json('{"value": 1}') == '{"value":1}'


def test_a_hand_written_tool_can_say_what_context_it_needs():
    tool = ByHand("probe")
    tool.context_keys = ["tenant"]
    with pytest.raises(BindingError, match="context={'tenant'"):
        Toolset([tool]).call([call("probe")])
    assert Toolset([tool], context={"tenant": "acme"}).call([call("probe")])[0].text == "{}"


def refusal_of(tool, **arguments):
    (result,) = Toolset([tool]).call([call("probe", **arguments)])
    assert result.is_error
    return result.text


def test_a_constraint_in_a_union_is_named(make):
    small = {"type": "integer", "maximum": 5}
    optional = make(around({"anyOf": [small, {"type": "null"}]}))
    assert "value: 9 is greater than the maximum of 5" in refusal_of(optional, value=9)
    sized = {"type": "object", "properties": {"size": small}}
    shapes = make(around({"oneOf": [tagged("square", sized), tagged("point", POINT)]}))
    assert "value.size: 9 is greater than the maximum" in refusal_of(shapes, value={"kind": "square", "size": 9})


@pytest.mark.parametrize("draft", [{}, {"$schema": "http://json-schema.org/draft-04/schema#"}])
def test_a_fault_deep_in_a_recursive_union_is_found_without_explaining_every_arm(make, draft):
    inner = {"$ref": "#/$defs/filter"}
    properties = {"of": inner, "limit": {"type": "integer", "maximum": 5}}
    arms = [{"type": "object", "properties": {"op": {"enum": [f"op{n}"]}} | properties} for n in range(10)]
    tool = make(draft | around(inner) | {"$defs": {"filter": {"anyOf": arms}}})
    valid, invalid = ({"op": "op9", "limit": limit} for limit in (5, 6))
    for _ in range(20):
        valid, invalid = ({"op": "op9", "of": each} for each in (valid, invalid))
    assert Toolset([tool]).call([call("probe", value=valid)])[0].result == {"value": valid}
    assert "did not run" in refusal_of(tool, value=invalid)
    assert "value.limit: 6 is greater than the maximum" in refusal_of(tool, value={"op": "op3", "limit": 6})


def test_a_hand_written_tool_can_refuse_arguments_before_approval():
    class Picky(ByHand):
        requires_approval = True

        def check_arguments(self, arguments):
            if arguments["x"] == arguments["y"]:
                raise ArgumentError("x and y must differ.")

    tool, asked = Picky("probe", "", POINT), []
    for each in (tool, DelegatingAIFunction(tool), ai_function(tool, timeout=5)):
        (result,) = Toolset([each], approve=asked.append).call([call("probe", x=1, y=1)])
        assert "must differ" in result.text
    assert asked == []
