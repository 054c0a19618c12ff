"""Which answers a run still needs, and keeping the answers and results that it gets."""

from __future__ import annotations

import hashlib
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from toolbind.kit import dump_json

from .._data.cases import Case
from .._data.charges import Charge
from .._data.metrics import Diagnostic, Metric
from .._data.results import CaseResult
from .._errors import DatasetError, StoreError, describe_error
from .._evaluators.forbidden import has_breach
from .._judging.cache import ReplyCache
from .._text import list_some
from .contents import RunContents
from .records import Plan, Record, encode_plan, encode_record
from .store import Store, StorePath, WriterFiles, unique_name

NOT_ASKED = (
    "A journal replayed replies from before this try, so the model wasn't tested. "
    "Give each try a conversation of its own, such as uuid4().hex."
)


@dataclass(slots=True)
class Job:
    """One repeat of one case. It is done once it has a result."""

    case: Case
    repeat: int
    index: int
    case_json: tuple[str, ...] = ()
    """The case as JSON, in pieces."""
    fingerprint: str = ""
    earlier: Record | None = None
    """What the run last stored for this very case and repeat."""
    answer: CaseResult | None = None
    """A response that is at hand and only needs scoring, so that the target isn't called."""
    result: CaseResult | None = None
    retries: int = 0
    """How often the target has been called again."""
    replaced_charges: tuple[Charge, ...] = ()
    """What the earlier calls spent, before a retry or before the run was resumed."""
    replaced_latency: float = 0.0
    """The seconds of the calls that retries replaced."""
    may_have_begun: bool = False
    """Whether the target may have been called for it before the run was resumed."""


class RunWriter:
    """Plans one evaluation's part of a run, and stores its answers and results. With no store, it keeps nothing."""

    def __init__(self, store: StorePath | None, name: str | None, resume: bool = False) -> None:
        if name is not None and (not isinstance(name, str) or not name.strip()):
            raise ValueError(f"A run's name must be a string that isn't blank, not {name!r}.")
        if resume and store is None:
            raise ValueError("A run can't be resumed without a store.")
        self.name = name or unique_name()
        self.store = None if store is None else Store(store)
        self.cache = ReplyCache(self.store.cache_path) if self.store else None
        self._resume = resume
        self._files: WriterFiles | None = None
        self._stored = RunContents()
        self._jobs: list[Job] = []
        self._is_complete = self._is_closed = False

    def plan(
        self, work: Iterable[tuple[Case, Iterable[int]]], *, complete: bool = True, spared: Container[str] = ()
    ) -> list[Job]:
        """Record that the run is to hold these repeats of these cases, and give a job for each.

        `complete` is false if more cases are to come, or if some are known to be lacking. `spared` are the cases
        that are still in the dataset, so that they stay in the run even if they aren't worked on now.
        """
        first_index, jobs = len(self._jobs), []
        pieces: dict[str, str] = {}
        for index, (case, repeats) in enumerate(work, first_index):
            case_json: tuple[str, ...] = ()
            if self.store:
                case_json = tuple(pieces.setdefault(piece, piece) for piece in _as_json(case))
            fingerprint = hashlib.blake2b("".join(case_json).encode(), digest_size=16).hexdigest()
            jobs += [Job(case, repeat, index, case_json, fingerprint) for repeat in repeats]
        if self.store:
            cases: dict[str, list[int]] = {}
            for job in jobs:
                cases.setdefault(job.case.name, []).append(job.repeat)
            with self.store.planning(self.name):
                if self._files is None:
                    self._stored = self.store.read(self.name, with_answers=True)
                dropped = [
                    name for name in self._claim_cases(self.store, cases) if not (self._resume and name in spared)
                ]
                # Opened before any work is done, so that no answer is paid for that can't be kept.
                self._files = self._files or WriterFiles(self.store.folder(self.name))
                self._is_complete = complete
                self._write_plan(replace(self._empty_plan(), first_index=first_index, cases=cases, dropped=dropped))
            if self._resume:
                self._find_answers(jobs)
        self._jobs += jobs
        return jobs

    def _claim_cases(self, store: Store, cases: dict[str, list[int]]) -> list[str]:
        """Check that these cases may be written, and give those that their earlier writers had besides.

        Those were removed from the dataset. The cases of other writers belong to other shards, and stay.
        """
        claims = self._stored.claims
        taken = [name for name in cases if name in claims and claims[name].repeats != []]
        writers = {claims[name].writer for name in taken}
        for writer in writers:
            if store.is_writing(self.name, writer):
                busy = [repr(name) for name in taken if claims[name].writer == writer]
                raise StoreError(
                    f"The run {self.name!r} in {store.path} is being written by another evaluation, which has "
                    f"{list_some(busy)}. Wait for it, or choose another name."
                )
        if not self._resume and (held := [repr(name) for name in taken if self._stored.history(name)]):
            raise StoreError(
                f"The run {self.name!r} in {store.path} already holds {list_some(held)}. "
                "Choose another name, or resume it (resume=True, --resume) if the application hasn't changed."
            )
        if not writers:
            return []
        left_out = [name for name, claim in claims.items() if claim.writer in writers and name not in cases]
        return [name for name in left_out if self._resume or not self._stored.history(name)]

    def _find_answers(self, jobs: list[Job]) -> None:
        earlier: dict[tuple[str, int], Record] = {}
        for name, job in {job.case.name: job for job in jobs}.items():
            for record in self._stored.history(name):
                if record.fingerprint == job.fingerprint or _as_json(record.result.case) == job.case_json:
                    earlier.setdefault((name, record.result.repeat), record)
        for job in jobs:
            job.earlier = earlier.get((job.case.name, job.repeat))
            if job.earlier is None:
                claim = self._stored.claims.get(job.case.name)
                job.may_have_begun = claim is not None and job.repeat in (claim.repeats or ())
                continue
            stored = replace(job.earlier.result, case=job.case)
            has_failed = any(metric.failed for metric in stored.metrics.values())
            if stored.response is not None and (stored.error is None or has_failed or has_breach(stored)):
                job.answer = replace(stored, metrics={}, skipped=())
            elif stored.error != NOT_ASKED:
                job.replaced_charges, job.may_have_begun = stored.charges, True

    def keep_answer(self, job: Job, answer: CaseResult) -> None:
        """Store what the target gave before it is scored, which may take long or never end."""
        if self._files and answer.error is None:
            self._files.answers.write(self._line(job, answer))

    def record(self, job: Job, result: CaseResult) -> None:
        if self._is_closed:
            return  # an interrupted run's thread has come back. Its answer is kept, for whoever resumes
        if self._files and job.earlier and _is_unchanged(job.earlier.result, result):
            self._write_plan(replace(self._empty_plan(), kept=[(job.case.name, job.repeat, job.earlier.revision)]))
            result = replace(job.earlier.result, case=job.case)
        elif self._files:
            self._files.results.write(self._line(job, result))
        job.result = result

    def _line(self, job: Job, result: CaseResult) -> bytes:
        """The result as a line. What JSON can't hold is replaced, in the result too, by an error."""
        record = Record(self.name, result, job.index, job.fingerprint, self._stored.next_revision)
        try:
            return encode_record(record, "".join(job.case_json))
        except (TypeError, ValueError) as error:
            message = f"The result can't be stored as JSON: {describe_error(error)}"
        if any(metric.value is not None or metric.metadata or metric.context for metric in result.metrics.values()):
            result.metrics = {name: Metric(name, diagnostics=[Diagnostic("error", message)]) for name in result.metrics}
        else:
            result.response, result.error, result.metrics = None, message, {}
        return self._line(job, result)

    def _empty_plan(self) -> Plan:
        return Plan(self.name, datetime.now(UTC), self._stored.next_revision, self._is_complete)

    def _write_plan(self, plan: Plan) -> None:
        if self._files:
            self._files.plans.write(encode_plan(plan))

    def complete_plan(self) -> None:
        """Record that no more cases are to come."""
        self._is_complete = True
        self._write_plan(self._empty_plan())

    def close(self) -> None:
        self._is_closed = True
        if self._files:
            self._files.close(all_scored=all(job.result is not None for job in self._jobs))


def _as_json(case: Case) -> tuple[str, ...]:
    """The case's JSON in pieces, so that a context which many cases share, such as a catalogue, can be held once."""
    try:
        data = case.to_dict()
        pieces = [dump_json({"name": data["name"], "messages": data["messages"]})[:-1] + ',"contexts":[']
        for position, context in enumerate(data["contexts"]):
            pieces += ["," * bool(position), dump_json(context)]
        return (*pieces, "]," + dump_json({"tags": data["tags"], "metadata": data["metadata"]})[1:])
    except (TypeError, ValueError) as error:
        raise DatasetError(f"The case {case.name!r} can't be stored as JSON: {error}") from error


def _is_unchanged(stored: CaseResult, scored: CaseResult) -> bool:
    """Whether scoring a stored answer again gave what it gave before."""
    metrics = dict(scored.metrics)
    for name, metric in scored.metrics.items():
        if metric.metadata.get("cached") is True and "cached" in getattr(stored.metrics.get(name), "metadata", ()):
            # The stored metric says what the judge's reply cost when it wasn't yet in the cache.
            metrics[name] = replace(metric, metadata=stored.metrics[name].metadata)
    charges = scored.charges
    if all(charge.payer != "judge" for charge in charges):
        charges += tuple(charge for charge in stored.charges if charge.payer == "judge")
    return stored == replace(scored, case=stored.case, started=stored.started, metrics=metrics, charges=charges)
