"""Killed and racing workers, and databases that fail. TOOLBIND_TEST_TRIALS sets how many kills and races are tried."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from toolbind import Journal, JournalError, RunError, Toolset
from toolbind_openai import chat
from toolbind_openai.testing import scripted_client

TRIALS = int(os.environ.get("TOOLBIND_TEST_TRIALS", "8"))
NO_HARM = {"repeated": 0, "lost": 0, "unexplained": 0}

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="the workers are forked")


@pytest.fixture(scope="module")
def trial_process():
    command = [sys.executable, Path(__file__).with_name("workers.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield process


@pytest.fixture
def trial(trial_process, tmp_path):
    def trial(name, location, count=1):
        print(json.dumps([name, str(location), str(tmp_path), count]), file=trial_process.stdin, flush=True)
        found = json.loads(trial_process.stdout.readline())
        print(name, found)
        assert found is not None, "the trial failed, or took too long"
        return found

    return trial


def test_runs_killed_at_random_moments_repeat_nothing_and_lose_nothing(trial, location):
    found = trial("kills", location, TRIALS)
    assert found.items() >= NO_HARM.items() and found["killed"] == TRIALS


def test_racing_workers_pay_once(trial, location):
    assert trial("races", location, TRIALS) == NO_HARM | {"failed": 0, "uncertain": 0}


def test_eight_workers_share_a_new_database(trial, location):
    assert trial("crowd", location, 2) == NO_HARM | {"failed": 0, "uncertain": 0}


def test_workers_that_were_forked_without_pythons_hooks_pay_once(trial, location):
    assert trial("prefork", location, 2) == NO_HARM | {"failed": 0, "uncertain": 0}


def test_a_call_whose_worker_died_runs_again_only_if_that_is_safe(trial, location):
    again = [False, 2, 1, "finished"]
    assert trial("deaths", location) == {"plain": [True, 1, 1, "uncertain"], "idempotent": again, "read_only": again}


def test_a_lease_is_renewed_and_one_that_lapses_repeats_nothing(trial, location):
    assert trial("stall", location) == [[True, 1, "finished", "paid"], [False, 1, "finished", "paid"]]


def test_on_a_full_disk_a_result_is_kept_and_no_call_starts(trial, tmp_path):
    assert trial("full_disk", tmp_path / "calls.db") == [[["paid"], [1]], [["paid", "paid"], [1, 2]]]


def test_it_works_through_a_transaction_pooler(trial, postgres):
    if not shutil.which("pgbouncer"):
        pytest.skip("pgbouncer is not on the path")
    with postgres.pooled() as url:
        assert trial("crowd", url, 2) == NO_HARM | {"failed": 0, "uncertain": 0}
        assert trial("kills", url, 4).items() >= NO_HARM.items()


@pytest.mark.parametrize("comes_back", [True, False])
def test_the_database_crashes_in_the_middle_of_a_run(postgres, comes_back):
    paid, messages = [], [{"role": "user", "content": "Pay."}]

    def pay(invoice: int) -> str:
        paid.append(invoice)
        if invoice == 1:
            postgres.crash()
            if comes_back:
                postgres.start()
        return "paid"

    with Journal(postgres.new_schema()) as journal:
        tools = Toolset([pay], journal=journal).scoped(conversation="ann")
        client = scripted_client([[("pay", {"invoice": 1}), ("pay", {"invoice": 2})], "Paid."])
        if not comes_back:
            with pytest.raises(RunError) as stopped:
                chat.run(client, tools, model="m", messages=messages)
            postgres.start()
            assert isinstance(stopped.value.__cause__, JournalError)
            assert (stopped.value.run.messages[-1]["content"], paid) == ("paid", [1])
        assert chat.run(client, tools, model="m", messages=messages).text == "Paid."
        assert ([entry.state for entry in journal.calls("ann")], paid) == (["finished"] * 2, [1, 2])
