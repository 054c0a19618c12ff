"""Decorators without `functools.wraps`, which hide what a function's annotations protect."""

import inspect
from collections.abc import Iterator
from typing import Any, ParamSpecKwargs

from .._data.errors import DefinitionError
from .._results.containers import with_plain_containers
from .._results.layout import names_fields
from .._results.return_types import describe_result
from .._types.forward_refs import closure_of
from .._types.hints import awaited, unwrap_hint
from .parameters import Origin, Parameter, origin_of
from .source import Source, layers

_PASSES_ALL_ON = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


def takes_any_keyword(parameter: Parameter) -> bool:
    """Whether `parameter` is `**kwargs` with no type of its own, as a wrapper's is."""
    hint = parameter.bare_hint
    is_untyped = hint is Any or hint is object or isinstance(hint, ParamSpecKwargs)
    return is_untyped and parameter.declared.kind is inspect.Parameter.VAR_KEYWORD


def refuse_opaque_decorator(source: Source) -> None:
    """Raise `DefinitionError` if a wrapper would let the model set a trusted value, or see undeclared fields."""
    for function in _held_functions(source.callable):
        hints = Source(function).annotations()
        returns = describe_result(with_plain_containers(awaited(hints.pop("return"))))
        trusted = [name for name, hint in hints.items() if origin_of(*unwrap_hint(hint)) is not Origin.MODEL]
        if trusted or names_fields(returns, returns.root):
            hidden = f"the trusted parameter {trusted[0]!r}" if trusted else "the return type"
            raise DefinitionError(
                f"{source.name} wraps {function.__name__} and hides {hidden}. "
                "Use functools.wraps in the decorator, or functools.update_wrapper if it is a class."
            )


def _held_functions(outermost: Any) -> Iterator[Any]:
    """The functions that a wrapper of `(*args, **kwargs)` keeps in its closure or on its instance, at any depth."""
    wrappers, seen = [outermost], {id(outermost)}
    for wrapper in wrappers:
        *outer, innermost = layers(wrapper)
        if not inspect.isfunction(innermost):
            continue
        if innermost.__code__.co_flags & _PASSES_ALL_ON != _PASSES_ALL_ON:
            if wrapper is not outermost:
                yield innermost
            continue
        held = list(closure_of(innermost).values())
        if innermost.__name__ == "__call__":
            held += [value for layer in outer for value in getattr(layer, "__dict__", {}).values()]
        for value in held:
            if callable(value) and not isinstance(value, type) and id(value) not in seen:
                seen.add(id(value))
                wrappers.append(value)
