"""The tools of a toolset by name, each with the policy that it runs under."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from .._calls import failures
from .._calls.policy import Policy
from .._data.content import FunctionCallContent
from .._data.declaration import AIFunctionDeclaration
from .._data.errors import DefinitionError
from .._functions.function import AIFunction
from .._functions.wrappers import copy_of
from .catalogue import CallTool, Catalogue, CatalogueTool, SearchTool, inner_call, not_found
from .shared_index import Embed, SharedIndex


class Entry(NamedTuple):
    """One tool of a toolset."""

    tool: AIFunctionDeclaration
    policy: Policy | None
    """The policy of the toolset that the tool came in with, if any."""


@dataclasses.dataclass
class Registry:
    """A toolset's tools and policies. A tool's own policy comes first, `policy` fills its gaps, and `overlay` wins."""

    entries: dict[str, Entry]
    policy: Policy
    overlay: Policy | None = None
    withheld: dict[str, Policy | None] = dataclasses.field(default_factory=dict)
    """The tools that were filtered out, each with its entry's policy, whose middleware still sees the calls to it."""
    cache: dict[str, Any] = dataclasses.field(default_factory=dict)
    """What has been worked out from the tools, such as their wire names. Copies with the same tools share it."""
    deferred: set[str] = dataclasses.field(default_factory=set)
    """The names of the tools that aren't offered to a model, which has to search for them."""
    shared_index: SharedIndex | None = None
    """An index of these tools, and perhaps of others that were filtered out."""

    def __post_init__(self) -> None:
        self.index = self.shared_index or SharedIndex(functools.partial(_searchable_tools, self.entries))
        self._own = self._with_overlay(self.policy)
        self._effective_by_id: dict[int, tuple[Policy, Policy]] = {}

    def offered(self) -> Iterator[AIFunctionDeclaration]:
        return (entry.tool for name, entry in self.entries.items() if name not in self.deferred)

    def declarations(self) -> set[str]:
        """The names of the tools that the application runs by itself."""
        if "declarations" not in self.cache:
            names = {name for name, entry in self.entries.items() if not isinstance(entry.tool, AIFunction)}
            self.cache["declarations"] = names
        return self.cache["declarations"]  # type: ignore[no-any-return]

    def is_call_tool(self, name: str) -> bool:
        return name in self.entries and type(self.entries[name].tool) is CallTool

    def unwrap_all(self, calls: Iterable[FunctionCallContent]) -> list[FunctionCallContent]:
        unwrapped = list(calls)
        for position, call in enumerate(unwrapped):
            if self.is_call_tool(call.name):
                unwrapped[position] = inner_call(call, self.is_call_tool)
        return unwrapped

    def not_runnable(self, name: str, offered: Iterable[str] | None) -> str:
        if self.deferred and name not in self.entries:
            return not_found(name, [tool.name for tool in self.offered() if isinstance(tool, SearchTool)])
        return failures.not_runnable(name, name in self.entries, offered or self.entries)

    def search(self, query: str, limit: int, embed: Embed | None) -> list[AIFunctionDeclaration]:
        if embed is None and self.deferred:
            embed = next((tool.catalogue.embed for tool in self.offered() if isinstance(tool, SearchTool)), None)
        return [self.entries[name].tool for name in self.index.get().search(query, limit, self.entries, embed)]

    def route(self, name: str) -> tuple[AIFunctionDeclaration | None, Policy]:
        entry = self.entries.get(name)
        if entry is None:
            return None, self._effective(self.withheld.get(name) or self._for_unknown())
        return entry.tool, self._effective(entry.policy)

    def journalled(self) -> Policy | None:
        """The policy whose journal keeps the loop's replies: the set's own, or else its first member's."""
        if self._own.journal is not None:
            return self._own
        if "journalled" not in self.cache:
            policies = (entry.policy for entry in self.entries.values())
            self.cache["journalled"] = next((policy for policy in policies if policy and policy.journal), None)
        member = self.cache["journalled"]
        return self._effective(member) if member else None

    def _effective(self, inner: Policy | None) -> Policy:
        """What a tool runs under here, given the policy that it came in with."""
        if inner is None:
            return self._own
        if id(inner) not in self._effective_by_id:  # `inner` is kept too, so that its id stays its own
            self._effective_by_id[id(inner)] = inner, self._with_overlay(inner.over(self.policy))
        return self._effective_by_id[id(inner)][1]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_effective_by_id": {}}  # ids mean nothing in a copy

    def _with_overlay(self, policy: Policy) -> Policy:
        return policy if self.overlay is None else self.overlay.over(policy)

    def _for_unknown(self) -> Policy | None:
        """The policy for an unknown call: the middleware of all the member sets, if this one has none of its own."""
        if self.policy.middleware:
            return None
        if "for_unknown" not in self.cache:
            self.cache["for_unknown"] = _merged_middleware(self.entries.values())
        return self.cache["for_unknown"]  # type: ignore[no-any-return]

    def add(self, tool: AIFunctionDeclaration, policy: Policy | None = None) -> None:
        """Add a tool. Call it only while the registry is being built, since copies share the entries."""
        if tool.name in self.entries:
            raise DefinitionError(
                f"Two tools are named {tool.name!r}. Rename one with ai_function(tool, name=...), "
                "or a whole toolset with prefixed(...)."
            )
        self.entries[tool.name] = Entry(tool, policy)

    def add_all(self, inner: Registry) -> None:
        """Add the tools of another toolset, each with all that it runs under there."""
        for tool, policy in inner.entries.values():
            self.add(tool, inner._effective(policy))
        self.withheld |= {name: inner._effective(policy) for name, policy in inner.withheld.items()}
        self.deferred |= inner.deferred

    def add_deferred(self, known: Mapping[str, Entry]) -> None:
        """Add what each `call_tool` stands for, if it came without its toolset. A tool in `known` keeps its policy."""
        for tool, _ in list(self.entries.values()):
            if not isinstance(tool, CallTool):
                continue
            for each in tool.catalogue.deferred.values():
                if each.name not in self.entries or self.entries[each.name].tool is not each:
                    self.add(each, _policy_of(each, known))
                    self.deferred.add(each.name)

    def overlaid(self, overlay: Policy) -> Registry:
        """A copy in which `overlay` wins over every tool's policy."""
        if self.overlay is not None:
            overlay = overlay.over(self.overlay)
        return self._with_policies(self.policy, overlay)

    def within(self, outer: Policy) -> Registry:
        """A copy in which `outer` fills the gaps of every tool's policy, and wraps its middleware."""
        return self._with_policies(self.policy.over(outer), self.overlay)

    def _with_policies(self, policy: Policy, overlay: Policy | None) -> Registry:
        return Registry(self.entries, policy, overlay, self.withheld, self.cache, self.deferred, self.index)

    def extended(self, tools: Iterable[AIFunctionDeclaration]) -> Registry:
        """The same policies over `tools`, of which those that it has already keep their own."""
        extended = Registry({}, self.policy, self.overlay, self.withheld)
        for tool in tools:
            extended.add(tool, _policy_of(tool, self.entries))
        extended.add_deferred(self.entries)
        return extended

    def filtered(self, keep: Callable[[Any], object]) -> Registry:
        kept = {name: entry for name, entry in self.entries.items() if _is_kept(entry.tool, keep)}
        left_out = {name: entry.policy for name, entry in self.entries.items() if name not in kept}
        _renew_catalogues(kept, prefix="")
        deferred = self.deferred & kept.keys()
        return Registry(kept, self.policy, self.overlay, self.withheld | left_out, {}, deferred, self.index)

    def prefixed(self, prefix: str) -> Registry:
        entries = {
            prefix + name: Entry(_renamed(tool, prefix + name), policy) for name, (tool, policy) in self.entries.items()
        }
        _renew_catalogues(entries, prefix)
        withheld = {prefix + name: policy for name, policy in self.withheld.items()}
        return Registry(entries, self.policy, self.overlay, withheld, {}, {prefix + name for name in self.deferred})

    def searchable(self, always: list[str], embed: Embed | None, limit: int, is_native: bool) -> Registry:
        """The same tools, of which only `always` are offered, beside the pair that finds and calls the others."""
        entries = {name: entry for name, entry in self.entries.items() if not isinstance(entry.tool, CatalogueTool)}
        # One that has been filtered out is no mistake, since the filter may differ from user to user.
        if unknown := set(always) - entries.keys() - self.withheld.keys():
            raise DefinitionError(f"always names {min(unknown, key=str)!r}, but the toolset has no tool of that name.")
        deferred = entries.keys() - always
        tools = {name: entry.tool for name, entry in entries.items() if name in deferred}
        catalogue = Catalogue(tools, self.index, embed, limit, is_native)
        registry = Registry(entries, self.policy, self.overlay, self.withheld, {}, deferred, self.index)
        registry.add(SearchTool(catalogue))
        registry.add(CallTool(catalogue))
        return registry


def _is_kept(tool: AIFunctionDeclaration, keep: Callable[[Any], object]) -> bool:
    if isinstance(tool, CatalogueTool):
        return True
    answer = keep(tool)
    if type(answer) is not bool and inspect.isawaitable(answer):  # it would count as true, for every tool
        if inspect.iscoroutine(answer):
            answer.close()
        raise DefinitionError("filter can't wait for an async function. Await the permissions first, and then filter.")
    return bool(answer)


def _merged_middleware(entries: Iterable[Entry]) -> Policy | None:
    """One policy with the middleware of all the entries' policies, each once. None if they have none."""
    policies = {id(policy): policy for _, policy in entries if policy and policy.middleware}
    if not policies:
        return None
    merged = functools.reduce(Policy.over, policies.values())
    distinct = (each for index, each in enumerate(merged.middleware) if each not in merged.middleware[:index])
    return dataclasses.replace(merged, middleware=tuple(distinct))


def _searchable_tools(entries: Mapping[str, Entry]) -> list[AIFunctionDeclaration]:
    return [entry.tool for entry in entries.values() if not isinstance(entry.tool, CatalogueTool)]


def _policy_of(tool: AIFunctionDeclaration, known: Mapping[str, Entry]) -> Policy | None:
    entry = known.get(tool.name)
    return entry.policy if entry and entry.tool is tool else None


def _renew_catalogues(entries: dict[str, Entry], prefix: str) -> None:
    """Rebuild each `search_tools` and `call_tool` for the tools that `entries` has now, under their new names."""

    def lookup(name: str) -> AIFunctionDeclaration | None:
        return entries[name].tool if name in entries else None

    renewed = functools.cache(lambda catalogue: catalogue.with_tools(lookup, prefix))
    for name, (tool, policy) in entries.items():
        if isinstance(tool, SearchTool | CallTool):
            entries[name] = Entry(type(tool)(renewed(tool.catalogue)), policy)


def _renamed(tool: AIFunctionDeclaration, name: str) -> AIFunctionDeclaration:
    if isinstance(tool, CatalogueTool):
        return tool  # it is made anew
    return copy_of(tool, {"name": name})
