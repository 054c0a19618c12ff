"""The journal's rules, written once for both databases. Whoever inserts a key first has it, and the others adopt it."""

from __future__ import annotations

import contextlib
import functools
import logging
import threading
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._concurrency.forks import notice_fork, reset_in_child
from .._data.errors import JournalError
from .connections import Connections
from .databases import Database
from .workers import is_alive, this_worker

RUNNING, FINISHED, UNCERTAIN = "running", "finished", "uncertain"
_RECORD = "record"  # a reply or a decision, which has no more to it than its value
_WHERE = "WHERE conversation = ? AND key = ?"
_LEASES_PER_STATEMENT = 200


@dataclass(eq=False)
class Claim:
    """One attempt to become the worker that runs a call."""

    conversation: str
    key: str
    call: str
    """The call as JSON, for an operator."""
    is_write: bool
    is_idempotent: bool
    """It is a write that may run again after a worker died in it."""
    if_worker_died: Callable[[], str]
    """Gives the result to store for a call that can't be repeated."""
    owner: str = ""
    is_held: bool = False
    may_have_run: bool = False
    """An attempt at this write was cut short, so a record of it must stay."""
    is_abandoned: bool = False
    """Its caller has been cancelled, perhaps while a thread is still making the claim."""


class Store:
    """The rows of one journal, and the claims that this process holds. Every method blocks, on any thread."""

    def __init__(self, database: Database, lease: float) -> None:
        self._database, self._lease = database, lease
        self.connections = Connections(database)
        self._run = self.connections.run
        self._lease_end = f"{database.now} + {float(lease)}"
        self.forget_claims()
        _stores.add(self)

    def forget_claims(self) -> None:
        self._held: set[Claim] = set()
        self._unsaved: dict[Claim, Callable[[], object]] = {}
        """The ends of calls that couldn't be written yet."""
        self._maintainer: threading.Thread | None = None
        self._lock = threading.Lock()

    @functools.cached_property
    def _lock_directory(self) -> str:
        return self._database.lock_directory()

    # Replies and decisions

    def get(self, conversation: str, key: str) -> str | None:
        self._save_unsaved(conversation)
        rows = self._run(f"SELECT coalesce(value, '') FROM toolbind_journal {_WHERE}", conversation, key).rows
        return rows[0][0] if rows else None

    def put(self, conversation: str, key: str, value: str) -> str:
        """Store `value` unless the key has one, and give the one that stands."""
        self._save_unsaved(conversation)
        insert = "INSERT INTO toolbind_journal (conversation, key, state, value, created) VALUES (?, ?, ?, ?, ?)"
        is_durable = self._database.outlives_workers
        while True:
            row = conversation, key, _RECORD, value, time.time()
            if self._run(f"{insert} ON CONFLICT DO NOTHING", *row, is_durable=is_durable).changed:
                return value
            if (stored := self.get(conversation, key)) is not None:
                return stored

    # Calls

    def claim(self, claim: Claim) -> str | None:
        """Give the call's stored result, or else None. Then `claim.is_held`, unless the call is running elsewhere."""
        self._save_unsaved(claim.conversation)
        claim.owner = claim.owner or this_worker.new_owner(self._lock_directory)
        try:
            stored = self._claim(claim)
        except BaseException:
            if self.connections.is_set_up:  # it may have gone through
                self._end_claim(claim, functools.partial(self._release, claim), can_wait=False)
            raise
        if claim.is_held:
            self._held.add(claim)
            self._start_maintainer()
            if claim.is_abandoned:
                self.release(claim)
        return stored

    def _claim(self, claim: Claim) -> str | None:
        place, is_durable = (claim.conversation, claim.key), claim.is_write or self._database.outlives_workers
        insert = (
            "INSERT INTO toolbind_journal (conversation, key, state, call, is_write, owner, created, lease_end) "
            f"VALUES (?, ?, ?, ?, ?, ?, ?, {self._lease_end}) ON CONFLICT DO NOTHING"
        )
        select = (
            f"SELECT state, value, is_write, owner, lease_end > {self._database.now} FROM toolbind_journal {_WHERE}"
        )
        row = *place, RUNNING, claim.call, int(claim.is_write), claim.owner, time.time()
        if self._run(insert, *row, is_durable=is_durable).changed:
            claim.is_held = True
            return None
        if not (rows := self._run(select, *place).rows):
            return None  # its worker has just released it
        state, value, was_write, owner, has_lease = rows[0]
        if state != RUNNING:
            return value  # type: ignore[no-any-return]
        if owner == claim.owner:  # the insert went through before its connection was lost
            claim.is_held = True
        elif not self._is_worker_alive(owner, has_lease):
            unchanged = f"{_WHERE} AND owner = ? AND state = '{RUNNING}'"
            if claim.is_idempotent or not was_write:
                claim.may_have_run = bool(was_write)
                take = f"UPDATE toolbind_journal SET is_write = ?, owner = ?, lease_end = {self._lease_end} {unchanged}"
                taken = self._run(take, int(claim.is_write), claim.owner, *place, owner, is_durable=is_durable)
                claim.is_held = bool(taken.changed)
            else:
                give_up = f"UPDATE toolbind_journal SET state = '{UNCERTAIN}', value = ?, lease_end = ? {unchanged}"
                value = claim.if_worker_died()
                if self._run(give_up, value, time.time(), *place, owner, is_durable=True).changed:
                    return value
        return None

    def _is_worker_alive(self, owner: str, has_lease: object) -> bool:
        lives = is_alive(self._lock_directory, owner)
        return bool(has_lease) if lives is None else lives

    def finish(self, claim: Claim, state: str, value: str) -> str:
        """Store a call's result, now or as soon as that can be done. Gives the one that stands."""
        return self._end_claim(claim, functools.partial(self._finish, claim, state, value)) or value

    def _finish(self, claim: Claim, state: str, value: str) -> str | None:
        place = claim.conversation, claim.key
        update = f"UPDATE toolbind_journal SET state = ?, value = ?, lease_end = ? {_WHERE} AND state = '{RUNNING}'"
        if self._run(update, state, value, time.time(), *place, is_durable=self._database.outlives_workers).changed:
            return value
        # This worker was taken for dead. A model may have gone on from what it was told, so that stays.
        if state == FINISHED:
            late = f"UPDATE toolbind_journal SET state = ?, late_value = ? {_WHERE} AND state = '{UNCERTAIN}'"
            self._run(late, state, value, *place)
        rows = self._run(f"SELECT value FROM toolbind_journal {_WHERE}", *place).rows
        return rows[0][0] if rows else None

    def release(self, claim: Claim) -> None:
        """Give up a claim, so that the call runs when it is met again."""
        self._end_claim(claim, functools.partial(self._release, claim))

    def _release(self, claim: Claim) -> None:
        change = "DELETE FROM toolbind_journal"
        if claim.may_have_run:  # it is left as if its worker had died
            change = f"UPDATE toolbind_journal SET owner = '', lease_end = {self._database.now}"
        if_held = f"{_WHERE} AND owner = ? AND state = '{RUNNING}'"
        self._run(f"{change} {if_held}", claim.conversation, claim.key, claim.owner)

    def _end_claim(self, claim: Claim, write: Callable[[], Any], can_wait: bool = True) -> Any:
        """Write the end of a claim. If that fails or is interrupted, it is tried again until it passes."""
        is_saved = False
        try:
            if can_wait:
                outcome = write()
                is_saved = True
                return outcome
        except JournalError as error:
            logging.getLogger("toolbind").warning("The end of a call will be stored later. %s", error)
        finally:
            if is_saved:
                self._saved(claim)
            else:
                self._unsaved[claim] = write
                self._start_maintainer()
        return None

    def _saved(self, claim: Claim) -> None:
        self._unsaved.pop(claim, None)
        self._held.discard(claim)

    def _save_unsaved(self, conversation: str | None) -> None:
        """Retry the failed writes of a conversation, or of all. With one missing, a replay would take another path."""
        notice_fork()
        for claim, write in list(self._unsaved.items()):
            if conversation in (None, claim.conversation):
                write()
                self._saved(claim)

    def _start_maintainer(self) -> None:
        with self._lock:
            if self._maintainer is None:
                arguments = weakref.ref(self), self._unsaved, min(self._lease / 4, 1)
                self._maintainer = threading.Thread(None, _maintain, "toolbind-journal", arguments, daemon=True)
                self._maintainer.start()

    def maintain_claims(self) -> bool:
        """Renew the leases of this process's claims, and save what is unsaved. False once there is neither."""
        held = list(self._held)
        for start in range(0, len(held), _LEASES_PER_STATEMENT):  # one by one, thousands would outlast their leases
            with contextlib.suppress(JournalError):
                self._renew(held[start : start + _LEASES_PER_STATEMENT])
        with contextlib.suppress(JournalError):
            self._save_unsaved(None)
        with self._lock:
            if self._held or self._unsaved:
                return True
            self._maintainer = None
            return False

    def _renew(self, claims: list[Claim]) -> None:
        rows = " OR ".join(["(conversation = ? AND key = ? AND owner = ?)"] * len(claims))
        renew = f"UPDATE toolbind_journal SET lease_end = {self._lease_end} WHERE state = '{RUNNING}' AND ({rows})"
        self._run(renew, *(part for claim in claims for part in (claim.conversation, claim.key, claim.owner)))

    # For an operator

    def calls(self, conversation: str | None) -> list[tuple[str, str, str, str, str | None, float]]:
        """The conversation, key, state, call, result and time of each call, the earliest first."""
        with contextlib.suppress(JournalError):  # a full disk can still be read
            self._save_unsaved(conversation)
        columns = "conversation, key, state, call, coalesce(late_value, value), created, owner"
        columns += f", lease_end > {self._database.now}"
        where, parameters = "call IS NOT NULL", []
        if conversation is not None:
            where += " AND conversation = ?"
            parameters.append(conversation)
        select = f"SELECT {columns} FROM toolbind_journal WHERE {where} ORDER BY created"
        calls = []
        for name, key, state, call, value, created, owner, has_lease in self._run(select, *parameters).rows:
            if state == RUNNING and not self._is_worker_alive(owner, has_lease):
                state = UNCERTAIN
            calls.append((name, key, state, call, value, created))
        return calls

    def forget(self, conversation: str) -> None:
        self._run("DELETE FROM toolbind_journal WHERE conversation = ?", conversation)

    def prune(self, before: float) -> int:
        """Forget the conversations with nothing newer than `before` and nothing running. Gives how many there were."""
        is_running = f"CASE WHEN state = '{RUNNING}' AND lease_end > {self._database.now} THEN 1 ELSE 0 END"
        last_active = "coalesce(lease_end, created)"  # a call's lease ends when the call does
        old = (
            "SELECT conversation FROM toolbind_journal GROUP BY conversation "
            f"HAVING max({last_active}) < ? AND max({is_running}) = 0"
        )
        count: int = self._run(f"SELECT count(*) FROM ({old}) AS old", before).rows[0][0]
        self._run(f"DELETE FROM toolbind_journal WHERE conversation IN ({old})", before)
        return count

    def close(self) -> None:
        with contextlib.suppress(JournalError):
            self._save_unsaved(None)
        self.connections.close()


def _maintain(reference: weakref.ref[Store], unsaved: object, pause: float) -> None:
    """Maintain a store's claims while it has any.

    A journal that is dropped must close its connections at once, so only the writes in `unsaved` keep the store alive.
    """
    while True:
        time.sleep(pause)
        store = reference()
        if store is None or not store.maintain_claims():
            return
        del store


_stores: weakref.WeakSet[Store] = weakref.WeakSet()


def _forget_parents_claims() -> None:
    for store in _stores:
        store.forget_claims()


reset_in_child(_forget_parents_claims)
