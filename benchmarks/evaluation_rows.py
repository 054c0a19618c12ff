"""The evaluation package beside its peers. Run as a script, it times loading and reporting at two sizes."""

import asyncio
import gc
import json
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from toolbind import ChatMessage, ChatResponse, FunctionCallContent
from toolbind_eval import (
    F1,
    Case,
    ExpectedCall,
    ExpectedCalls,
    GroundTruth,
    ToolCallMatch,
    aevaluate,
    compare,
    evaluate,
    load_run,
    write_report,
)

T = TypeVar("T")
Contestants = dict[str, Callable[[], object]]
CASES = 1000
CALLS = [
    ("find_order", {"order_id": 1042}),
    ("check_stock", {"sku": "KB-7", "warehouses": ["north", "east"]}),
    ("refund", {"order_id": 1042, "amount": 19.5, "reason": "damaged"}),
]


def rows() -> list[tuple[str, Contestants, int]]:
    """Each row's title, its contestants, and the units of work in one call."""
    os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", LOGFIRE_IGNORE_NO_CONFIG="1")
    return [
        ("Evaluation runner per case, ours storing too", _runners(), CASES),
        ("`ToolCallMatch`, about three calls", _matchers(), 1),
    ]


def _runners() -> Contestants:
    """An async target and an exact match. That is the peer's fastest route: a sync target costs it a thread hop."""
    import pydantic_evals
    from pydantic_evals.evaluators import EqualsExpected

    texts = [f"question {number}" for number in range(CASES)]
    cases = [Case(text, text, [GroundTruth(text.upper())]) for text in texts]
    dataset = pydantic_evals.Dataset(
        name="benchmark",
        cases=[pydantic_evals.Case(name=text, inputs=text, expected_output=text.upper()) for text in texts],
        evaluators=[EqualsExpected()],
    )

    async def target(case: Case) -> str:
        return case.text.upper()

    async def task(text: str) -> str:
        return text.upper()

    def equals(text: str, truth: GroundTruth) -> bool:
        return text == truth.text

    def ours() -> None:
        with tempfile.TemporaryDirectory() as store:
            run = asyncio.run(aevaluate(cases, target, equals, store=store))
        assert len(run.results) == CASES and run.passed

    def peer() -> None:
        report = asyncio.run(dataset.evaluate(task, max_concurrency=16, progress=False))
        assert len(report.cases) == CASES and all(case.assertions["EqualsExpected"].value for case in report.cases)

    return {"toolbind": ours, "pydantic-evals": peer}


def _matchers() -> Contestants:
    """The calls come in reverse order, with their arguments as the JSON text that a model sends."""
    from agentevals.trajectory.match import create_trajectory_match_evaluator

    made = [(name, json.dumps(arguments)) for name, arguments in reversed(CALLS)]
    match, messages = ToolCallMatch(), [ChatMessage("user", "Refund it.")]
    contexts = [ExpectedCalls([ExpectedCall(name, arguments) for name, arguments in CALLS])]
    response = ChatResponse(ChatMessage("assistant", [FunctionCallContent(name, name, text) for name, text in made]))

    def trajectory(calls: list[tuple[str, str]]) -> list[dict[str, object]]:
        tool_calls = [{"function": {"name": name, "arguments": text}} for name, text in calls]
        return [{"role": "assistant", "content": "", "tool_calls": tool_calls}]

    peer_match = create_trajectory_match_evaluator(trajectory_match_mode="unordered")
    outputs, reference = trajectory(made), trajectory(made[::-1])

    def ours() -> None:
        assert match.evaluate(messages, response, contexts=contexts).passed

    def peer() -> None:
        assert peer_match(outputs=outputs, reference_outputs=reference)["score"] is True

    return {"toolbind": ours, "agentevals": peer}


def scaling(size: int) -> dict[str, float]:
    """The CPU seconds that each step takes for a run of `size` cases."""
    cases = [Case(f"case {n}", f"Where is order {n}?", [GroundTruth(f"Order {n} has shipped.")]) for n in range(size)]
    seconds = {}

    def timed(step: str, work: Callable[[], T]) -> T:
        gc.collect()  # so that no step pays for the garbage of the one before
        start = time.process_time()
        result = work()
        seconds[step] = time.process_time() - start
        return result

    with tempfile.TemporaryDirectory() as store:
        timed("run", lambda: evaluate(cases, lambda case: "It has shipped.", F1(), store=store))
        run = timed("load", lambda: load_run(store))
        assert len(run.results) == size and timed("compare", lambda: compare(run, run)).passed
        timed("report", lambda: write_report(run, Path(store, "report.html")))
    return seconds


if __name__ == "__main__":
    scaling(10)  # so that imports aren't timed
    for size in (5_000, 50_000):
        print(f"{size:,} cases:", ", ".join(f"{step} {spent:.2f} s" for step, spent in scaling(size).items()))
