"""The server's quick check of a result must agree with the validator that the official client uses."""

from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from toolbind_mcp._conformance import Conformance

names = st.sampled_from(["a", "b"])
values = st.recursive(
    st.sampled_from([None, True, 0, 1, 1.0, 1.5, "a", "NaN"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=2),
    max_leaves=4,
)
leaves = st.sampled_from(
    [True, False, {}, {"type": "string", "enum": ["a"]}, {"type": "integer", "minimum": 1}, {"$ref": "#/$defs/Tree"}]
    + [{"type": name} for name in ("string", "integer", "number", "boolean", "null", "array", "object")]
    + [{"type": ["number", "string"], "pattern": "^NaN$"}, {"oneOf": [{"$ref": "#/$defs/Tree"}, {"type": "array"}]}]
)
schemas = st.recursive(
    leaves,
    lambda inner: (
        st.fixed_dictionaries({"anyOf": st.lists(inner, min_size=1, max_size=2)})
        | st.fixed_dictionaries({"type": st.just("array"), "items": inner})
        | st.fixed_dictionaries(
            {"type": st.just("object"), "properties": st.dictionaries(names, inner)},
            optional={"required": st.lists(names, unique=True), "additionalProperties": inner},
        )
    ),
    max_leaves=4,
)
TREE = {"type": "array", "items": {"$ref": "#/$defs/Tree"}}


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(schemas, st.lists(values, min_size=5, max_size=5))
def test_it_agrees_with_jsonschema(schema, samples):
    schema = {"anyOf": [schema], "$defs": {"Tree": TREE}}
    assert list(map(Conformance(schema).accepts, samples)) == list(map(Draft202012Validator(schema).is_valid, samples))


def test_a_broken_schema_accepts_nothing():
    assert not Conformance({"$ref": "#/$defs/Missing"}).accepts({})
