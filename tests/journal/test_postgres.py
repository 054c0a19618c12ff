"""PostgreSQL servers that aren't set up as the default one is."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from core.support import call
from toolbind import Journal, JournalError, Toolset


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    def pay(price: str) -> str:
        paid.append(price)
        return f"Paid {price}"

    def pay_in(journal, price="5"):
        return Toolset([pay], journal=journal).scoped(conversation="ann").call([call("pay", price=price)])[0].text

    return pay_in


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_database_in_any_encoding_holds_any_text(postgres, encoding, pay, paid):
    with Journal(postgres.new_database(f"encoding {encoding} locale 'C'")) as journal:
        assert ([pay(journal, "5 €") for _ in range(2)], paid) == (["Paid 5 €"] * 2, ["5 €"])
        assert [(entry.conversation, entry.state) for entry in journal.calls()] == [("ann", "finished")]


def test_a_race_under_a_stricter_isolation_level_is_no_error(postgres, pay, paid):
    import psycopg

    url = postgres.new_schema()
    with Journal(f"{url}%20-cdefault_transaction_isolation%3Dserializable") as journal, ThreadPoolExecutor() as threads:
        pay(journal)
        with psycopg.connect(url) as other:  # a worker that has yet to commit its row
            other.execute("update toolbind_journal set created = created")
            again = threads.submit(pay, journal)
            while not again.done() and not postgres.execute("select 1 from pg_locks where not granted"):
                time.sleep(0.005)
        assert (again.result(), paid) == ("Paid 5", ["5"])


def test_a_role_needs_only_the_rights_that_the_manual_names(postgres, pay, monkeypatch):
    monkeypatch.setattr("toolbind._journal.connections._SET_UP_TRIES", 1)
    url, role = postgres.new_schema(), f"role_{uuid.uuid4().hex}"
    with Journal(url) as owner:
        owner.calls()
    ((schema,),) = postgres.execute("select current_schema", url)
    postgres.execute(f"create role {role} login; grant usage on schema {schema} to {role}")
    postgres.execute(f"grant select, insert, update, delete on toolbind_journal to {role}", url)
    with Journal(url.replace("tests@", f"{role}@")) as journal:
        with pytest.raises(JournalError, match="permission denied for table toolbind_journal_format"):
            pay(journal)
        postgres.execute(f"grant select on toolbind_journal_format to {role}", url)
        assert (pay(journal), journal.prune(0)) == ("Paid 5", 1)
