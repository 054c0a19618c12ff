"""A result that is right for its type must fit the output schema, or a write that worked looks like a failure."""

from typing import Annotated

import pytest
from mcp import Client
from pydantic import BaseModel, Field, SecretStr, create_model

from adapters.mcp_adapter.support import returning
from toolbind import AIFunction
from toolbind_mcp import server


class Address(BaseModel):
    city: str


@pytest.mark.parametrize(
    ("annotation", "field", "given", "sent"),
    [
        (float, Field(multiple_of=0.01), 19.99, 19.99),
        (str, Field(pattern=r"^\w+$"), "Müller", "Müller"),
        (str, Field(pattern=r"^\p{L}+$"), "Müller", "Müller"),
        (dict[Annotated[str, Field(pattern=r"^\p{L}+$")], int], Field(), {"é": 1}, {"é": 1}),
        (SecretStr, Field(min_length=12), "correct horse", "**********"),
        (str, Field("", min_length=1), ..., ""),
        (int, Field(0, gt=0), ..., 0),
        (float, Field(None), ..., None),
        (Address, Field(None), ..., None),
    ],
)
async def test_a_valid_model_fits(annotation, field, given, sent):
    model = create_model("Receipt", value=(annotation, field))
    receipt = model() if given is ... else model(value=given)
    async with Client(server([returning(model, receipt)])) as client:
        result = await client.call_tool("tool")
    assert (result.is_error, result.structured_content) == (False, {"value": sent})


@pytest.mark.parametrize("schema", [{"oneOf": [{"pattern": "^a"}, {"pattern": "^b"}]}, {"not": {"pattern": "^b"}}])
async def test_widening_a_hand_written_schema_never_narrows_it(schema):
    class ByHand(AIFunction):
        def invoke(self, arguments=None, cancellation=None):
            return "a"

    async with Client(server([ByHand("tool", "", None, schema)])) as client:
        assert (await client.call_tool("tool")).structured_content == {"result": "a"}
