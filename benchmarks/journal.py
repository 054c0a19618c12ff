"""What a journal adds to a turn of two calls, beside what LangGraph's checkpointer adds to the same turn.

    python benchmarks/journal.py [postgresql://...]

Each figure is the best time of a run with storage, less the best without, per turn. The floor is the journal's
SQL statements for the turn, and none of its other work. A PostgreSQL database must be new.
"""

import contextlib
import os
import sqlite3
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any

os.environ.update(LANGSMITH_TRACING="false")

from langchain.agents import create_agent
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver

from toolbind import Journal, Toolset, ai_function
from toolbind_openai import chat
from toolbind_openai.testing import scripted_client

ROUNDS, OLD_ROWS = 25, 200_000
QUESTION = [{"role": "user", "content": "Pay."}]


def pay(invoice: int) -> str:
    """Pay an invoice."""
    return "paid"


def loop(tools: Toolset, turns: int, conversation: str | None = None) -> Callable[[], None]:
    def model(request: dict[str, Any]) -> Any:
        done = len(request["messages"]) // 3
        return [("pay", {"invoice": 2 * done}), ("pay", {"invoice": 2 * done + 1})] if done < turns else "Paid."

    client = scripted_client(iter(lambda: model, None))

    def run() -> None:
        scoped = tools.scoped(conversation=conversation or uuid.uuid4())
        assert chat.run(client, scoped, model="m", messages=QUESTION, max_turns=turns + 1).text == "Paid."
        client.requests.clear()

    return run


def ours(
    journal: Journal | None, turns: int, conversation: str | None = None, read_only: bool = False
) -> Callable[[], None]:
    return loop(Toolset([ai_function(pay, read_only=read_only)], journal=journal), turns, conversation)


def floor(journal: Journal, turns: int, is_server: bool) -> Callable[[], None]:
    """The loop with no journal, whose tool runs the journal's statements itself.

    A reply is looked for, takes its point in the history and is stored, and each of two writes is claimed on disk and
    then finished. They run inside the loop, since the work that follows a wait for the disk is slower too.
    """
    execute = journal.store.connections.run
    where = "WHERE conversation = ? AND key = ?"
    insert = "INSERT INTO toolbind_journal (conversation, key, state, value, created) VALUES (?, ?, 'record', ?, 0)"

    def pay(invoice: int) -> str:
        """Pay an invoice."""
        key = os.urandom(16).hex()
        if invoice % 2 == 0:
            execute(f"SELECT value FROM toolbind_journal {where}", "floor", f"reply:{key}")
            execute(insert, "floor", f"next:{key}", "next" * 25, is_durable=is_server)
            execute(insert, "floor", f"reply:{key}", "reply" * 100, is_durable=is_server)
        execute(insert, "floor", key, "call" * 25, is_durable=True)
        execute(f"UPDATE toolbind_journal SET value = 'paid' {where}", "floor", key, is_durable=is_server)
        return "paid"

    return loop(Toolset([pay]), turns)


class Scripted(FakeMessagesListChatModel):
    def bind_tools(self, tools: Any, **options: Any) -> Any:
        return self


def theirs(checkpointer: Any, turns: int) -> Callable[[], None]:
    calls = [[{"id": f"{n}{side}", "name": "pay", "args": {"invoice": n}} for side in "ab"] for n in range(turns)]
    model = Scripted(responses=[*(AIMessage("", tool_calls=each) for each in calls), AIMessage("Paid.")])
    agent = create_agent(model, [pay], checkpointer=checkpointer)

    def run() -> None:
        config = {"configurable": {"thread_id": uuid.uuid4().hex}}
        state = agent.invoke({"messages": QUESTION}, config, durability="sync" if checkpointer else None)
        assert state["messages"][-1].content == "Paid."

    return run


def best(runs: dict[str, Callable[[], None]], clock: Callable[[], float]) -> dict[str, float]:
    times = dict.fromkeys(runs, float("inf"))
    for _ in range(ROUNDS):
        for name, run in runs.items():
            start = clock()
            run()
            times[name] = min(times[name], clock() - start)
    return times


def fill(journal: Journal) -> None:
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {OLD_ROWS})"
    rows = "SELECT 'old' || (i / 20), 'key' || i, 'record', '{}', 0 FROM n"
    journal.store.connections.run(
        f"INSERT INTO toolbind_journal (conversation, key, state, value, created) {numbers} {rows}"
    )


def measure(title: str, journal: Journal, checkpointer: Any, clock: Callable[[], float], turns: int = 5) -> None:
    runs = {"ours": ours(journal, turns), "bare": ours(None, turns)}
    others = {
        "reads": ours(journal, turns, read_only=True),
        "floor": floor(journal, turns, is_server=isinstance(checkpointer, PostgresSaver)),
        "theirs": theirs(checkpointer, turns),
        "their bare": theirs(None, turns),
    }
    ms = {name: seconds / turns * 1e3 for name, seconds in best(runs | others, clock).items()}
    writes, reads, peer = ms["ours"] - ms["bare"], ms["reads"] - ms["bare"], ms["theirs"] - ms["their bare"]
    least = ms["floor"] - ms["bare"]
    print(f"| {title}, two writes | {writes:.2f} ms | {least:.2f} ms | {peer:.2f} ms | {peer / writes:.1f}x |")
    print(f"| {title}, two reads | {reads:.2f} ms | | {peer:.2f} ms | {peer / reads:.1f}x |")
    fill(journal)
    times = best(runs, clock)
    print(f"| Two writes, with {OLD_ROWS:,} rows stored | {(times['ours'] - times['bare']) / turns * 1e3:.2f} ms |")
    for length in 10, 100:
        (replay := ours(journal, length, f"replay {length}"))()
        print(f"| A replay of {length} turns, per turn | {best({'': replay}, clock)[''] / length * 1e3:.2f} ms |")


@contextlib.contextmanager
def sqlite_checkpointer(path: str) -> Iterator[SqliteSaver]:
    with contextlib.closing(sqlite3.connect(path, check_same_thread=False)) as connection:
        yield SqliteSaver(connection)


def main() -> None:
    print("| Work | toolbind | Floor | LangGraph | Lead |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, sqlite_checkpointer(f"{folder}/graph.db") as saver:
        measure("SQLite, CPU time", Journal(f"{folder}/calls.db"), saver, time.process_time)
    for url in sys.argv[1:]:
        with PostgresSaver.from_conn_string(url) as saver:
            saver.setup()
            measure("PostgreSQL, wall time", Journal(url), saver, time.perf_counter)


if __name__ == "__main__":
    main()
