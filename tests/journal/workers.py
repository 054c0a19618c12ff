"""Trials with real processes. For each line `[trial, location, folder, count]` on stdin, it prints what it found.

Each trial runs in a fork of this process. Its workers are forks of that one, which has used the journal by then.
"""

import ctypes
import json
import os
import random
import resource
import signal
import sys
import time
import traceback
import uuid
from collections import Counter
from pathlib import Path

from toolbind import FunctionCallContent, Journal, JournalError, ToolCall, Toolset, ai_function
from toolbind_openai import chat
from toolbind_openai.testing import scripted_client

INVOICES = 6


def append(path, line):
    with open(path, "a") as file:
        file.write(line + "\n")


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def fork(work, seconds=60, how=os.fork):
    if child := how():
        return child
    try:
        signal.alarm(seconds)
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def join(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def model(request):
    """Pays two invoices a turn. Like a real model, it gives new call ids each time that it is asked."""
    done = sum(message["role"] == "tool" for message in request["messages"])
    calls = [FunctionCallContent(uuid.uuid4().hex, "pay", {"invoice": number}) for number in (done, done + 1)]
    return calls if done < INVOICES else "Paid."


def pay_all(journal, ledger):
    def pay(invoice: int) -> str:
        time.sleep(0.001)
        append(ledger, str(invoice))
        time.sleep(0.001)
        return "paid"

    tools = Toolset([pay], journal=journal).scoped(conversation=ledger.name)
    run = chat.run(scripted_client([model] * 9), tools, model="m", messages=[{"role": "user", "content": "Pay."}])
    return [message["content"] for message in run.messages if message["role"] == "tool"]


def tally(found, ledger, told):
    times = Counter(map(int, lines(ledger)))
    found["repeated"] += sum(count > 1 for count in times.values())
    found["lost"] += INVOICES - len(told) + sum(text == "paid" and not times[n] for n, text in enumerate(told))
    found["uncertain"] += sum("may have taken effect" in text for text in told)
    found["unexplained"] += sum(text != "paid" and "may have taken effect" not in text for text in told)


def kills(journal, folder, count):
    """Kill a run at a random moment, and run it again. One that ends before its moment doesn't count."""
    found, choose = Counter(), random.Random(0)
    pay_all(journal, folder / "warm")
    start = time.monotonic()
    join(fork(lambda: pay_all(journal, folder / "timed")))
    seconds = time.monotonic() - start
    while found["killed"] < count:
        ledger = folder / f"kill-{uuid.uuid4().hex}"
        child = fork(lambda: pay_all(journal, ledger))  # noqa: B023
        time.sleep(choose.uniform(0, seconds))
        os.kill(child, signal.SIGKILL)
        if (status := join(child)) == -signal.SIGKILL:
            found["killed"] += 1
        else:
            assert status == 0
            seconds *= 0.95  # the timed run may have been a slow one
        tally(found, ledger, pay_all(journal, ledger))
    return found


def races(journal, folder, count, workers=2):
    """Have several workers run the same conversation at once."""
    found = Counter()
    pay_all(Journal(folder / "warm.db"), folder / "warm")
    for trial in range(count):
        ledger = folder / f"race-{trial}"
        children = [fork(lambda: pay_all(journal, ledger)) for _ in range(workers)]  # noqa: B023
        found["failed"] += sum(join(child) != 0 for child in children)
        tally(found, ledger, pay_all(journal, ledger))
    return found


def crowd(journal, folder, count):
    """Eight workers, whose first race is also to make the tables."""
    return races(journal, folder, count, workers=8)


def prefork(journal, folder, count):
    """Race workers that were forked in C, as uWSGI's are, by a process that has a connection open."""
    found, in_c = Counter(), ctypes.PyDLL(None).fork
    for trial in range(count):
        journal.prune(3600)
        ledger = folder / f"race-{trial}"
        children = [fork(lambda: pay_all(journal, ledger), 20, in_c) for _ in range(2)]  # noqa: B023
        found["failed"] += sum(join(child) != 0 for child in children)
        tally(found, ledger, [entry.result.text for entry in journal.calls(ledger.name)])
    return found


def deaths(journal, folder, count):
    """Die in the middle of a call, leaving a forked child alive, and meet the call again."""

    def work(call: ToolCall) -> str:
        append(folder / call.name, call.key)
        if os.getpid() != parent:
            append(folder / "orphans", str(fork(lambda: time.sleep(50))))
            os.kill(os.getpid(), signal.SIGKILL)
        return "done"

    parent, found = os.getpid(), {}
    for name in "plain", "idempotent", "read_only":
        tool = ai_function(work, name=name, **({} if name == "plain" else {name: True}))
        tools, calls = Toolset([tool], journal=journal).scoped(conversation=name), [FunctionCallContent("1", name)]
        join(fork(lambda: tools.call(calls)))  # noqa: B023
        text, keys = tools.call(calls)[0].text, lines(folder / name)
        found[name] = ["may have taken effect" in text, len(keys), len(set(keys)), journal.calls(name)[0].state]
    for orphan in lines(folder / "orphans"):
        os.kill(int(orphan), signal.SIGKILL)
    return found


def stall(journal, folder, count):
    """A worker that seems to be on another machine outlives its lease while it works, and then stalls past it."""
    from toolbind._journal import store

    store.is_alive = lambda directory, owner: None

    def pay(stalls: bool) -> str:
        append(folder / f"paid-{stalls}", "paid")
        os.kill(os.getpid(), signal.SIGSTOP) if stalls else time.sleep(1.3)
        return "paid"

    found = []
    for stalls, lease in (False, 1), (True, 0.05):
        tools = Toolset([pay], journal=Journal(location, lease=lease)).scoped(conversation="ann")
        calls, ledger = [FunctionCallContent("1", "pay", {"stalls": stalls})], folder / f"paid-{stalls}"
        child = fork(lambda: tools.call(calls))  # noqa: B023
        if stalls:
            os.waitpid(child, os.WUNTRACED)
        while not lines(ledger):
            time.sleep(0.01)
        told = tools.call(calls)[0].text
        os.kill(child, signal.SIGCONT)
        join(child)
        entry = journal.calls("ann")[-1]
        found.append([told == "paid", len(lines(ledger)), entry.state, entry.result.text])
    return found


def full_disk(journal, folder, count):
    """No file can grow while a call runs. The limit on file size stands for the disk's."""
    paid, (soft, hard) = [], resource.getrlimit(resource.RLIMIT_FSIZE)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

    def pay(invoice: int) -> str:
        paid.append(invoice)
        if invoice == 1:
            resource.setrlimit(resource.RLIMIT_FSIZE, (1, hard))
        return "paid"

    tools = Toolset([pay], journal=journal).scoped(conversation="ann")
    calls = [FunctionCallContent(str(number), "pay", {"invoice": number}) for number in (1, 2)]
    try:
        tools.call(calls)
    except JournalError as error:
        while_full = [[result.text for result in error.results], list(paid)]
    resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
    return [while_full, [[result.text for result in tools.call(calls)], paid]]


if __name__ == "__main__":
    scripted_client([]).chat.completions  # noqa: B018  (the SDK imports this on first use)
    for line in sys.stdin:
        trial, location, folder, count = json.loads(line)

        def report():
            print(json.dumps(globals()[trial](Journal(location), Path(folder), count)), flush=True)  # noqa: B023

        if join(fork(report, seconds=120 + 5 * count)):
            print("null", flush=True)
