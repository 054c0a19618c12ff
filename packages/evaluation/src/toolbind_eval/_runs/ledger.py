"""Which results a run still needs, and keeping those that it gets."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from toolbind.kit import dump_json

from .._data.cases import Case
from .._data.results import CaseResult
from .._errors import DatasetError, StoreError, explain
from .._judging.cache import ReplyCache
from .._text import some
from .records import Record, encode
from .store import Store, StorePath, Writer, unique_name


@dataclass(slots=True)
class Job:
    """One repeat of one case. It is done once it has a result."""

    case: Case
    repeat: int
    index: int
    case_json: str = ""
    fingerprint: str = ""
    revision: int = 0
    result: CaseResult | None = None


class Ledger:
    """One writer's share of a run. With no store, it keeps nothing."""

    def __init__(self, store: StorePath | None, name: str | None, resume: bool = False) -> None:
        if name is not None and (not isinstance(name, str) or not name.strip()):
            raise ValueError(f"A run's name must be a string that isn't blank, not {name!r}.")
        if resume and store is None:
            raise ValueError("A run can't be resumed without a store.")
        self.name = name or unique_name()
        self.store = None if store is None else Store(store)
        self.cache = ReplyCache(self.store.cache_path) if self.store else None
        self._resume = resume
        self._writer: Writer | None = None
        self._stored: dict[str, dict[int, Record]] = {}
        for record in self.store.read(name) if self.store and name else ():
            self._stored.setdefault(record.result.name, {})[record.result.repeat] = record

    def plan(
        self,
        work: Iterable[tuple[Case, Iterable[int]]],
        scoring: bytes,
        first_index: int = 0,
        stands: Callable[[CaseResult], bool] = lambda result: True,
    ) -> list[Job]:
        """A job for each of the cases' repeats. Those whose stored result still stands are done already."""
        jobs, taken = [], []
        for index, (case, repeats) in enumerate(work, first_index):
            if self.store is None:
                jobs += [Job(case, repeat, index) for repeat in repeats]
                continue
            try:
                case_json = dump_json(case.to_dict())
            except (TypeError, ValueError) as error:
                raise DatasetError(f"The case {case.name!r} can't be stored as JSON: {error}") from error
            fingerprint = hashlib.blake2b(case_json.encode(), digest_size=16, key=scoring).hexdigest()
            revision = 0
            if stored := self._stored.get(case.name):
                taken.append(repr(case.name))
                revision = 1 + max(record.revision for record in stored.values())
            for repeat in repeats:
                job = Job(case, repeat, index, case_json, fingerprint, revision)
                old = stored.get(repeat) if stored else None
                if old and old.fingerprint == fingerprint and not old.result.errored and stands(old.result):
                    job.result = old.result
                jobs.append(job)
        if self.store and taken and not self._resume:
            raise StoreError(
                f"The run {self.name!r} in {self.store.path} already holds {some(taken)}. "
                "Choose another name, or resume it (resume=True, --resume) if the application hasn't changed."
            )
        # Opened before any work is done, so that no answer is paid for that can't be kept.
        if self.store and not self._writer and any(job.result is None for job in jobs):
            self._writer = Writer(self.store.folder(self.name))
        return jobs

    def record(self, job: Job, result: CaseResult) -> None:
        if self._writer:
            try:
                line = self._line(job, result)
            except (TypeError, ValueError) as error:
                result.error, result.metrics = f"The result can't be stored as JSON: {explain(error)}", {}
                try:
                    line = self._line(job, result)
                except (TypeError, ValueError):
                    result.response = None
                    line = self._line(job, result)
            self._writer.write(line)
        job.result = result

    def _line(self, job: Job, result: CaseResult) -> bytes:
        return encode(self.name, Record(result, job.index, job.fingerprint, job.revision), job.case_json)

    def close(self) -> None:
        if self._writer:
            self._writer.close()
