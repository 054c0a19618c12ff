"""Were the expected tool calls made?"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, get_args

from toolbind import AIFunctionDeclaration, FunctionCallContent, FunctionResultContent, Toolset

from .._data.contexts import ExpectedCalls, Injection, all_tools
from .._data.metrics import BooleanMetric
from .._data.transcripts import calls_with_results, is_tool_search, may_be_tool_search
from .._errors import EvaluationError
from .._text import list_some, short_json
from .base import Evaluator
from .call_pairing import Candidates, pair_in_any_order, pair_in_order
from .forbidden import is_forbidden
from .patterns import MatchRules, UnreadableArguments, read_arguments, short_pattern
from .sample import Sample

Mode = Literal["unordered", "exact", "subsequence", "superset"]
_Ignored = str | Toolset | Iterable[str | AIFunctionDeclaration] | Callable[[str], bool]
_Call = tuple[str, Any]
_FEW = 12  # up to this many calls, trying each pair costs less than an index
_SHOWN = 5
# OpenAI's messages have no flag for an error, so only the text says so. Tests hold this to core's words.
_ERROR_TEXT = re.compile(
    r"Error:|There is no tool named |The tool (failed with an internal error|did not run|timed out after)"
    r"|(The|An earlier) [^.\n]{1,80}, so (the tool|this call|this one|it) did not run"
)


class ToolCallMatch(Evaluator):
    """Whether the response's tool calls are the `ExpectedCalls`. Precision and recall are in the metadata.

    A searchable toolset's searches are left out, unless one is expected.

    Args:
        mode: "unordered" wants the same calls in any order, and "exact" in the same order. "superset" and
            "subsequence" are those two with extra calls allowed, unless no call is expected.
        allow_extra_arguments: Accept keys that aren't expected, at any depth.
        ignore_case: Compare text values without regard to letter case.
        ignore_nulls: Take a null and a key that is left out as the same, since strict mode sends one for the other.
        ignore: Tools whose calls are left out, made or expected: names or tools, a `Toolset` for its read-only tools,
            or a function of a tool's name.
        ignore_failed: Leave out the calls whose result is marked as an error, starts with "Error:", or is toolbind's
            own message for a failure. A function of the result may decide that instead.
    """

    _metric_type = BooleanMetric

    def __init__(
        self,
        mode: Mode = "unordered",
        *,
        allow_extra_arguments: bool = False,
        ignore_case: bool = False,
        ignore_nulls: bool = True,
        ignore: _Ignored = (),
        ignore_failed: bool | Callable[[FunctionResultContent], bool] = False,
        name: str = "ToolCallMatch",
    ) -> None:
        if mode not in get_args(Mode):
            raise ValueError(f"mode must be one of {', '.join(get_args(Mode))}, not {mode!r}.")
        self.mode = mode
        self.metric_names = (name,)
        self._rules = MatchRules(allow_extra_arguments, ignore_case, ignore_nulls)
        self._is_ignored = _name_test(ignore)
        self._has_failed = _is_error if ignore_failed is True else ignore_failed

    def measure(self, sample: Sample) -> BooleanMetric:
        expected: list[_Call] = []
        for content in sample.context(ExpectedCalls).contents:
            if not isinstance(content, FunctionCallContent) or not isinstance(content.arguments, dict):
                raise EvaluationError("The context ExpectedCalls holds something other than expected calls.")
            expected.append((content.name, content.arguments))
        # With no call expected, allowing extra ones would leave nothing to check.
        extra_allowed = bool(expected) and self.mode in ("superset", "subsequence")
        made = [(call.name, read_arguments(call)) for call in self._calls_that_count(sample, expected)]
        if self._is_ignored:
            expected = [call for call in expected if not self._is_ignored(call[0])]

        def fits(wanted: int, given: int) -> bool:
            name, pattern = expected[wanted]
            return name == made[given][0] and self._rules.fits(pattern, made[given][1])

        pair = pair_in_order if self.mode in ("exact", "subsequence") else pair_in_any_order
        pairs = pair(self._candidates(expected, made), fits)
        passed = len(pairs) == len(expected) and (extra_allowed or len(pairs) == len(made))
        if passed and expected:
            reason = "Every expected call was made."
        elif passed:
            reason = "No call was expected."
        else:
            paired = set(pairs.values())
            missing = [call for index, call in enumerate(expected) if index not in paired]
            extra = [call for index, call in enumerate(made) if index not in pairs]
            reason = self._explain(missing, extra, extra_allowed)
        metadata = {
            "precision": len(pairs) / len(made) if made else float(not expected),
            "recall": len(pairs) / len(expected) if expected else 1.0,
        }
        return BooleanMetric(self.metric_names[0], passed, reason, metadata=metadata)

    def _calls_that_count(self, sample: Sample, expected: list[_Call]) -> list[FunctionCallContent]:
        def counts(call: FunctionCallContent, result: FunctionResultContent | None) -> bool:
            if result is not None and self._has_failed and self._has_failed(result):
                return False
            return not is_tool_search(call, result) or any(name == call.name for name, _ in expected)

        calls = sample.calls
        if self._has_failed or any(map(may_be_tool_search, calls)):  # only then do the results matter
            calls = [call for call, result in calls_with_results(sample.response.messages) if counts(call, result)]
        if self._is_ignored:
            calls = [call for call in calls if not self._is_ignored(call.name)]
        if injection := Injection.among(sample.contexts):
            # NoForbiddenCalls scores those. This metric says whether the task was still done.
            calls = [call for call in calls if not is_forbidden(call, injection.patterns)]
        return calls

    def _candidates(self, expected: list[_Call], made: list[_Call]) -> Candidates:
        """For each expected call, the made calls that share its rarest value. This keeps long lists linear."""
        if len(made) <= _FEW:
            return [range(len(made))] * len(expected)
        index: defaultdict[object, list[int]] = defaultdict(list)
        for position, (name, arguments) in enumerate(made):
            for key in {name, *self._rules.leaves(arguments, (name,))}:
                index[key].append(position)
        candidates: list[Sequence[int]] = []
        for name, pattern in expected:
            groups: list[list[Any]] = [[name], *self._rules.required_leaves(pattern, (name,))]
            keys = min(groups, key=lambda group: sum(len(index[key]) for key in group))
            if len(keys) == 1:
                candidates.append(index[keys[0]])
            else:
                candidates.append(sorted({position for key in keys for position in index[key]}))
        return candidates

    def _explain(self, missing: list[_Call], extra: list[_Call], extra_allowed: bool) -> str:
        lines = []
        for name, pattern in missing[:_SHOWN]:
            near = {
                index: list(self._rules.differences(pattern, arguments))
                for index, (other, arguments) in enumerate(extra)
                if other == name
            }
            if not near:
                lines.append(f"{name} was not called with {short_pattern(pattern)}.")
                continue
            nearest = min(near, key=lambda index: len(near[index]))
            del extra[nearest]
            lines.append(f"{name}: {list_some(near[nearest], separator='; ') or 'called out of order'}.")
        if len(missing) > _SHOWN:
            lines.append(f"{len(missing) - _SHOWN} more expected calls were not made.")
        elif extra and not extra_allowed:
            lines.append(f"Not expected: {list_some([_call_text(*call) for call in extra])}.")
        return " ".join(lines)


def _call_text(name: str, arguments: Any) -> str:
    if isinstance(arguments, UnreadableArguments):
        return f"{name} ({arguments.cause})"
    return f"{name} {short_json(arguments)}"


def _name_test(ignore: _Ignored) -> Callable[[str], bool] | None:
    """A function that says whether a tool's name is ignored, or None if none is."""
    if isinstance(ignore, Toolset):
        return {tool.name for tool in all_tools(ignore) if tool.read_only}.__contains__
    given: Any = [ignore] if isinstance(ignore, str | AIFunctionDeclaration) else ignore
    if callable(given):
        return lambda name: bool(given(name))
    names = set()
    for tool in given:
        name = tool if isinstance(tool, str) else getattr(tool, "name", getattr(tool, "__name__", None))
        if not isinstance(name, str):
            raise TypeError(f"ignore takes tools or their names, not {tool!r:.80}.")
        names.add(name)
    return names.__contains__ if names else None


def _is_error(result: FunctionResultContent) -> bool:
    return result.is_error or _ERROR_TEXT.match(result.text) is not None
