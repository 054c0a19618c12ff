"""The reader for unions. An arm that takes the value as it stands wins over one that needs it mended."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pydantic_core import SchemaValidator, ValidationError

from .._data.jsonable import dump_json
from .._types.nodes import Graph, Node, arms, fields_of
from .faults import Faults, Path, Read, expected, faults_of
from .scalars import Mismatch, check_for
from .site import Site

# Written as strings, so pydantic would prefer a `str` arm, even a later one, unless it is given the finished value.
FROM_TEXT = frozenset({"date", "time", "datetime", "timedelta", "uuid", "decimal", "enum"})
# Bytes, paths, secrets and the like. pydantic would prefer an arm that needs the text mended, such as an int.
LOSES_TO_SLIPS = frozenset({"bytes", "lax-or-strict"})


def is_tangled(node: Node, graph: Graph) -> bool:
    """Whether several classes of a union lead back to it. pydantic tries each at each level, in exponential time."""
    classes = [arm for arm in arms(node) if _is_class(arm, graph)] if node["type"] == "union" else []
    return len(classes) > 1 and sum(any(each is node for each in graph.walk(arm)) for arm in classes) > 1


def _is_class(node: Node, graph: Graph) -> bool:
    return graph.bare(node)["type"] in ("model", "dataclass")


class _Arm:
    def __init__(self, node: Node, site: Site, in_tangle: bool) -> None:
        self.node, self.site = node, site
        self._read = site.reader(node)
        kind = site.graph.resolve(node)["type"]
        self.is_from_text, self.loses_to_slips = kind in FROM_TEXT, kind in LOSES_TO_SLIPS
        self.is_finished_here = self.is_from_text or (in_tangle and _is_class(node, site.graph))

    @functools.cached_property
    def read(self) -> Read:
        """A recursive type's reader is finished by now, so asking again saves a call at each level."""
        return self.site.reader(self.node) if self.node["type"] == "definition-ref" else self._read

    @functools.cached_property
    def validator(self) -> SchemaValidator:
        return self.site.graph.validator(self.node, self.site.config or None)

    @functools.cached_property
    def tags(self) -> list[tuple[str, Callable[[Any], Any]]]:
        """The literal fields of a record, which rule it out without a look at the rest."""
        record = self.site.graph.bare(self.node)
        record = record["schema"] if record["type"] in ("model", "dataclass") else record
        if "fields" not in record:
            return []
        schemas = {name: field["schema"] for name, field in fields_of(record).items()}
        schemas = {name: each["schema"] if each["type"] == "default" else each for name, each in schemas.items()}
        literals = {name: each for name, each in schemas.items() if each["type"] == "literal"}
        return [(name, check) for name, each in literals.items() if (check := check_for(each, {}))]

    def wrong_tag(self, value: Any, path: Path) -> Faults:
        for name, check in self.tags if type(value) is dict else ():
            try:
                if value.get(name) is not None:
                    check(value[name])
            except Mismatch as mismatch:
                return [((*path, name), expected(str(mismatch), value[name]))]
        return []

    def stretches(self, value: Any) -> bool:
        """Whether `value` is text of another form than this arm's own, as a date is for a datetime."""
        try:
            if self.is_from_text and type(value) is str:
                self.validator.validate_json(dump_json(value), strict=True)
        except ValidationError:
            return True
        return False


def union_reader(node: Node, site: Site) -> Read:
    exacting, in_tangle = replace(site, lenient=False), not site.lenient and is_tangled(node, site.graph)
    every = [_Arm(arm, exacting, in_tangle) for arm in {id(arm): arm for arm in arms(node)}.values()]
    whole = functools.cache(lambda: site.graph.validator(node))

    def read(value: Any, path: Path, faults: Faults) -> Any:
        if hasattr(value, "__next__"):
            value = site.container(list, value, path, faults)  # only one arm could read it otherwise
        ruled_out = {arm: found for arm in every if (found := arm.wrong_tag(value, path))}
        likely = [arm for arm in every if arm not in ruled_out]
        fitting: list[tuple[_Arm, Any]] = []
        attempts = [] if any(arm.tags for arm in likely) else list(ruled_out.values())
        for arm in likely:
            found = []
            mended = arm.read(value, path, found)
            if found:
                attempts.append(found)
            else:
                fitting.append((arm, mended))
        if len(fitting) == 1 and not fitting[0][0].is_finished_here:
            return fitting[0][1]
        for arm, mended in sorted(fitting, key=lambda fit: (fit[1] is not value, fit[0].stretches(value))):
            try:
                finished = arm.validator.validate_python(mended, **site.overrides)
            except ValidationError as error:
                attempts.append(faults_of(error, mended, path))
            else:
                is_contested = arm.loses_to_slips and type(value) is str and any(fit is not value for _, fit in fitting)
                return finished if arm.is_finished_here or is_contested else mended
        if not site.lenient or whole().isinstance_python(value, **site.overrides):
            faults += _nearest(attempts, path)
        return value

    return read


def _nearest(attempts: list[Faults], path: Path) -> Faults:
    """The faults of the arms that came closest, with those at one place joined by "or"."""

    def distance(found: Faults) -> tuple[bool, int]:
        return all(at == path for at, _ in found), len(found)

    best = min(map(distance, attempts))
    problems: dict[Path, list[str]] = {}
    for found in attempts:
        for at, problem in found if distance(found) == best else ():
            problems.setdefault(at, []).append(problem)
    return [(at, _either(list(dict.fromkeys(each)))) for at, each in problems.items()]


def _either(problems: list[str]) -> str:
    *others, last = problems
    return " or ".join([*(problem.partition(", got ")[0] for problem in others), last]).replace("or expected", "or")
