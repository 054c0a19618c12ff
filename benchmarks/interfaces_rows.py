"""toolbind's other interfaces and harder inputs, at a usual size and at ten times that, per unit of work."""

import dataclasses
import datetime as dt
import enum
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Literal

from calls_rows import floor, pydantic_ai_slim
from pydantic import BaseModel
from workloads import SCALARS, Row, Workload, records, store

from toolbind import FromContext, FunctionCallContent, Toolset, ai_function
from toolbind_openai import chat, responses
from toolbind_openai.testing import scripted_client


class Priority(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Event(BaseModel):
    at: dt.datetime
    price: Decimal
    tags: list[str] = []


class Note(BaseModel):
    kind: Literal["note"]
    text: str


class Task(BaseModel):
    kind: Literal["task"]
    priority: Priority


@dataclasses.dataclass
class Point:
    x: float
    y: float


async def events(rows: list[Event]) -> list[Event]:
    return rows


async def entries(rows: list[Note | Task]) -> list[Note | Task]:
    return rows


async def points(rows: list[Point]) -> list[Point]:
    return rows


async def anything(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return rows


def quote(item: str, count: int, gift: bool) -> str:
    return item


async def mine(item: str, count: int, gift: bool, user: FromContext[str]) -> str:
    return item


def shapes(size: int) -> list[Workload]:
    data: dict[str, tuple[Any, list[Any]]] = {
        "dates and decimals": (
            events,
            [{"at": "2030-01-02T03:04:05Z", "price": f"{n}.50", "tags": ["a"]} for n in range(size)],
        ),
        "union members": (
            entries,
            [{"kind": "note", "text": "Buy milk."}, {"kind": "task", "priority": 2}] * (size // 2),
        ),
        "dataclasses": (points, [{"x": n * 0.5, "y": 1.5} for n in range(size)]),
        "untyped dicts": (anything, records(size)),
    }
    return [Workload(f"{size:,} {name}", f, {"rows": rows}, rows, 4000 // size) for name, (f, rows) in data.items()]


def compared(work: Workload) -> Row:
    routes = {"toolbind": ai_function(work.function).ainvoke_json, "floor": floor(work.function)}
    routes["pydantic-ai-slim"] = pydantic_ai_slim(work.function)
    return (
        f"`ainvoke_json`, {work.title}",
        {name: work.repeated(r, work.text) for name, r in routes.items()},
        work.units,
    )


def alone(title: str, units: int, call: Callable[[], Any], expected: Any, repeats: int = 1) -> Row:
    def work() -> None:
        for _ in range(repeats):
            result = call()
        assert result == expected

    return title, {"toolbind": work}, units * repeats


def repairs(size: int) -> Row:
    slipped = [record | {"id": str(record["id"])} for record in records(size)]
    return compared(
        Workload(
            f"{size:,} records with ids as text", store, {"records": slipped, "table": "t"}, records(size), 4000 // size
        )
    )


def growing(size: int) -> list[Row]:
    tools, many = Toolset([quote]), Toolset(ai_function(quote, name=f"shop.quote{n}") for n in range(2 * size))
    calls, call = (
        [FunctionCallContent(str(n), "quote", SCALARS.text) for n in range(size)],
        ("quote", SCALARS.arguments),
    )
    long, ask = ("quote", SCALARS.arguments | {"item": "x" * 80 * size}), [{"role": "user", "content": "Go."}]

    def turns(api: Any, **history: Any) -> str:
        return api.run(client(*[call] * (size // 2)), tools, model="m", max_turns=size, **history).text

    def streamed(api: Any, reply: Any, **history: Any) -> str:
        return list(api.stream(client(reply), tools, model="m", **history))[-1].text

    def client(*replies: Any) -> Any:
        script[:] = [*replies, "Done."]
        return shared

    script: list[Any] = []
    shared = scripted_client(iter(lambda: script.pop(0), None))
    text = "x" * 80 * size
    return [
        alone(
            f"`chat.definitions`, per tool of {2 * size}", 2 * size, lambda: len(chat.definitions(many)), 2 * size, 10
        ),
        alone(f"`Toolset.call`, per call of {size}", size, lambda: tools.call(calls)[-1].text, "kettle", 50),
        alone(f"`chat.run`, per turn of {size // 2}", size // 2, lambda: turns(chat, messages=ask), "Done."),
        alone(f"`responses.run`, per turn of {size // 2}", size // 2, lambda: turns(responses, input=ask), "Done."),
        alone(
            f"`chat.stream`, per fragment of {10 * size:,}",
            10 * size,
            lambda: streamed(chat, long, messages=ask),
            "Done.",
        ),
        alone(
            f"`responses.stream`, per fragment of {10 * size:,}",
            10 * size,
            lambda: streamed(responses, text, input=ask),
            text,
        ),
    ]


def rows() -> list[Row]:
    function, trusted = ai_function(quote), ai_function(mine)
    text = SCALARS.text

    def threaded(route: Any) -> Callable[[], None]:
        return dataclasses.replace(SCALARS, units=200).repeated(route, text)

    def with_context(text: str) -> Any:
        return trusted.ainvoke_json(text, context={"user": "ann"})

    return [
        alone("`invoke_json`, three scalars", 1, lambda: function.invoke_json(text), "kettle", 2000),
        alone("`invoke`, three scalars", 1, lambda: function.invoke(SCALARS.arguments), "kettle", 2000),
        ("`ainvoke_json` with `FromContext`", {"toolbind": SCALARS.repeated(with_context, text)}, SCALARS.units),
        (
            "A sync tool from async code",
            {"toolbind": threaded(function.ainvoke_json), "pydantic-ai-slim": threaded(pydantic_ai_slim(quote))},
            200,
        ),
        compared(
            dataclasses.replace(
                SCALARS, title='three scalars with "3" for 3', arguments=SCALARS.arguments | {"count": "3"}
            )
        ),
        *[repairs(size) for size in (100, 1000)],
        *[compared(work) for size in (100, 1000) for work in shapes(size)],
        *[row for pair in zip(growing(10), growing(100), strict=True) for row in pair],
    ]
