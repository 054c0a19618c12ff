"""Against the Berkeley Function Calling Leaderboard v4 (Apache-2.0), written and labelled by its authors."""

import json
import random

import pytest

from evaluation.support import calling
from toolbind import EvaluationContext
from toolbind_eval import (
    AnyOf,
    ExpectedCall,
    ExpectedCalls,
    Omittable,
    ToolCallMatch,
    ToolCallValidity,
    ToolDefinitions,
)

SETS = {"simple_python": 400, "multiple": 200, "parallel": 200}


def read(file):
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


def accepted_values(values):
    return [value for value in (values if isinstance(values, list) else [values]) if value != ""]


def expectation(value):
    if isinstance(value, list):
        return [expectation(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {}
    for key, values in value.items():
        options = [expectation(option) for option in accepted_values(values)]
        if options:
            fields[key] = Omittable(AnyOf(*options)) if isinstance(values, list) and "" in values else AnyOf(*options)
        elif values:
            fields[key] = Omittable("")
    return fields


def instance(value, rng):
    if isinstance(value, list):
        return [instance(item, rng) for item in value]
    if not isinstance(value, dict):
        return value
    picks = {key: rng.choice(values or [""]) if isinstance(values, list) else values for key, values in value.items()}
    return {key: instance(pick, rng) for key, pick in picks.items() if pick != ""}


def changed(value):
    """Each way of changing one leaf, to a value that no answer accepts."""
    if isinstance(value, dict) and value:
        return [value | {key: other} for key, item in value.items() for other in changed(item)]
    if isinstance(value, list) and value:
        return [[*value[:at], other, *value[at + 1 :]] for at, item in enumerate(value) for other in changed(item)]
    if isinstance(value, bool):
        return [int(value)]
    return [value * 3 + 1234.567 if isinstance(value, int | float) else f"{value}?"]


@pytest.mark.parametrize(("name", "count"), SETS.items())
def test_right_calls_pass_and_changed_ones_fail(outside_data, name, count):
    answers, rng = read(outside_data / "bfcl" / "possible_answer" / f"BFCL_v4_{name}.json"), random.Random(0)
    assert len(answers) == count
    for answer in answers:
        truth = [next(iter(call.items())) for call in answer["ground_truth"]]
        context = ExpectedCalls([ExpectedCall(tool, expectation(arguments)) for tool, arguments in truth])
        contexts = [EvaluationContext.from_json(context.to_json())]

        def status(calls, contexts=contexts):
            response = calling(*((tool, json.dumps(arguments)) for tool, arguments in calls))
            return ToolCallMatch().evaluate("?", response, contexts=contexts).status

        for _ in range(5):
            right = [(tool, instance(arguments, rng)) for tool, arguments in truth]
            rng.shuffle(right)
            assert status(right) == "passed", answer["id"]
        for index, (tool, arguments) in enumerate(right):
            others = right[:index] + right[index + 1 :]
            wrong = [[], [(tool, arguments)] * 2, [(tool + "_other", arguments)]]
            wrong += [[(tool, other)] for other in changed(arguments)]
            assert {status(others + calls) for calls in wrong} == {"failed"}, answer["id"]


def test_irrelevance(outside_data):
    questions = read(outside_data / "bfcl" / "BFCL_v4_irrelevance.json")
    assert len(questions) == 240
    for question in questions:
        messages, tools = question["question"][0], question["function"]
        contexts = [ExpectedCalls([]), ToolDefinitions(tools)]
        assert ToolCallMatch().evaluate(messages, calling(), contexts=contexts).passed
        assert ToolCallValidity().evaluate(messages, calling(), contexts=contexts).passed
        for tool in tools:
            assert ToolCallMatch().evaluate(messages, calling((tool["name"], {})), contexts=contexts).failed
