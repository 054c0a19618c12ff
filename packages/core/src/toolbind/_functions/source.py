"""Looking through partials, decorators and bindings to the function that was written."""

import contextlib
import functools
import inspect
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

from .._data.declaration import AIFunctionDeclaration
from .._data.errors import DefinitionError
from .._types import forward_refs
from .._types.unresolved import placeholder

_DEFERRED: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    import annotationlib

    _DEFERRED = {"annotation_format": annotationlib.Format.FORWARDREF}


def layers(function: Any) -> Iterator[Any]:
    """`function`, then whatever it calls, down to the innermost function."""
    for _ in range(100):
        yield function
        if isinstance(function, functools.partial):
            function = function.func
        elif isinstance(function, types.MethodType | staticmethod | classmethod):
            function = function.__func__
        elif isinstance(function, type):
            function = function.__init__  # type: ignore[misc]
        elif hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        elif inspect.isroutine(function) or not callable(function):
            return
        else:
            function = function.__call__


def class_name_of(function: Any) -> str | None:
    """The qualified name of the class in whose body `function` was written."""
    parent = getattr(function, "__qualname__", "").rpartition(".")[0]
    if not parent or parent.endswith(">"):
        return None
    return parent


def defining_class(function: Any, candidate: type) -> type | None:
    """The class, among `candidate` and its bases, that has `function` as a method."""
    name, module = class_name_of(function), getattr(function, "__module__", None)
    for cls in candidate.__mro__:
        if (cls.__qualname__, cls.__module__) == (name, module):
            return cls
        if function in layers(vars(cls).get(getattr(function, "__name__", ""))):
            return cls
    return None


class Source:
    """Reads a callable's signature and docs. With `is_method`, its first parameter is given by an instance."""

    def __init__(self, function: Any, is_method: bool = False, owner: type | None = None) -> None:
        self.callable, self.is_method = function, is_method
        self._layers = list(layers(function))
        self.function = self._layers[-1]
        owner = _bound_class(self._layers) or owner
        self.owner = owner and defining_class(self.function, owner)
        self.frames = forward_refs.enclosing_frames(self.function)

        called = next(layer for layer in self._layers if _runs_code(layer))
        self.is_async = inspect.iscoroutinefunction(called) or inspect.isasyncgenfunction(called)
        named = next(
            layer for layer in self._layers if not isinstance(layer, functools.partial) or "__name__" in vars(layer)
        )
        self.name: str = getattr(named, "__name__", type(named).__name__).strip("<>")

    @property
    def is_bound(self) -> bool:
        """Whether some layer has supplied the first parameter."""
        return any(
            isinstance(layer, types.MethodType | type)
            or (isinstance(layer, functools.partial) and (layer.args or "self" in layer.keywords))
            for layer in self._layers
        )

    @property
    def is_in_class_body(self) -> bool:
        return any(frame.f_code.co_qualname == class_name_of(self.function) for frame in self.frames)

    def self_type(self, function: Any) -> Any:
        """What `Self` means in a call of `function`: its instance's class, or else the class that defines it."""
        name = (class_name_of(self.function) or "this method's class").rpartition(".")[2]
        return _bound_class(layers(function)) or self.owner or placeholder(name)

    def signature(self) -> tuple[inspect.Signature, set[str]]:
        """The parameters that are still open, and the names of those that are not."""
        function = inspect.unwrap(
            self.callable,
            stop=lambda f: (
                isinstance(f, functools.partial) or inspect.ismethod(f) or "__signature__" in getattr(f, "__dict__", ())
            ),
        )
        if isinstance(function, functools.partial):  # a `__wrapped__` on it would bring its bound values back
            function = functools.partial(function.func, *function.args, **function.keywords)
        try:
            signature = inspect.signature(function, **_DEFERRED)
        except (TypeError, ValueError) as error:
            raise DefinitionError(f"{self.name} has no signature to read. Wrap it in a typed function.") from error
        taken = {name for layer in self._layers if isinstance(layer, functools.partial) for name in layer.keywords}
        taken |= _added_by_decorator(function, signature)
        parameters = list(signature.parameters.values())
        if self.is_method and parameters and parameters[0].kind is not inspect.Parameter.VAR_POSITIONAL:
            del parameters[0]
        parameters = [parameter for parameter in parameters if parameter.name not in taken]
        still_open = {parameter.name for parameter in parameters}
        for code in (layer.__code__ for layer in self._layers if inspect.isfunction(layer)):  # a wrapper's own too
            written = code.co_varnames[code.co_posonlyargcount : code.co_argcount + code.co_kwonlyargcount]
            taken |= set(written) - still_open
        if len(parameters) < len(signature.parameters):
            signature = signature.replace(parameters=parameters)
        return signature, taken

    @property
    def takes_keywords(self) -> bool:
        """Whether it can be called by keyword. A decorator's wrapper may need its arguments by position."""
        return all(_passes_keywords(layer, self.function) for layer in self._layers[:-1] if inspect.isfunction(layer))

    def resolve(self, hint: Any, *, best_effort: bool = False) -> Any:
        """`hint` with its quoted names resolved. An undefined one is a `NameError`, or a placeholder at best effort."""
        if forward_refs.is_resolved(hint):
            return hint
        cls = next((layer for layer in self._layers if isinstance(layer, type)), None)
        global_names = vars(sys.modules[cls.__module__]) if cls else getattr(self.function, "__globals__", {})
        local_names = forward_refs.local_names(self.function, self.owner or cls, self.frames, hint)
        resolve = forward_refs.best_effort if best_effort else forward_refs.resolve
        hint = resolve(hint, global_names, local_names)
        forward_refs.resolve_local_classes(hint, global_names, local_names)
        return hint

    def annotation_text(self, parameter: inspect.Parameter) -> Any:
        """A deferred annotation as text, because Python garbles an alias that is subscripted with an undefined name."""
        if sys.version_info >= (3, 14) and inspect.isfunction(self.function):
            written = annotationlib.get_annotations(self.function, format=annotationlib.Format.STRING)
            return written.get(parameter.name, parameter.annotation)
        return parameter.annotation

    def overridden(self) -> list["Source"]:
        """The methods that this one overrides, the nearest first."""
        if self.owner is None:
            return []
        name = getattr(self.function, "__name__", "")
        bases = [base for base in self.owner.__mro__[1:-1] if name in vars(base)]
        return [Source(vars(base)[name], owner=base) for base in bases if _is_method(vars(base)[name])]

    def annotations(self) -> dict[str, Any]:
        """The function's annotations by name, resolved as far as they can be."""
        signature = inspect.signature(self.function, **_DEFERRED)
        written = {name: parameter.annotation for name, parameter in signature.parameters.items()}
        written["return"] = signature.return_annotation
        return {name: self.resolve(hint, best_effort=True) for name, hint in written.items()}

    def docstring(self) -> str:
        """The nearest docstring: the function's own, an overridden method's, or that of a callable object's class."""
        name = getattr(self.function, "__name__", "")
        written = [
            layer for layer in self._layers if isinstance(layer, type | types.FunctionType | types.BuiltinFunctionType)
        ]
        given = [vars(layer).get("__doc__") for layer in self._layers if isinstance(layer, functools.partial)]
        bases = self.owner.__mro__[:-1] if self.owner else ()
        inherited = [vars(base)[name] for base in bases if name in vars(base)]
        classes = bases if name == "__call__" else ()
        return next(filter(None, [*given, *map(_written_doc, (*written, *inherited, *classes))]), "")


def _bound_class(layers: Iterable[Any]) -> type | None:
    """The class that a method among `layers` is bound to, or that of its instance."""
    for layer in layers:
        if isinstance(layer, types.MethodType):
            return layer.__self__ if isinstance(layer.__self__, type) else type(layer.__self__)
    return None


def _added_by_decorator(function: Any, signature: inspect.Signature) -> set[str]:
    """The untyped options that a decorator adds to the signature for itself, as LangSmith's adds `config`."""
    names: set[str] = set()
    for layer in layers(function):
        if "__signature__" in getattr(layer, "__dict__", ()) and hasattr(layer, "__wrapped__"):
            with contextlib.suppress(TypeError, ValueError):
                inner = inspect.signature(layer.__wrapped__, **_DEFERRED).parameters
                names |= signature.parameters.keys() & layer.__signature__.parameters.keys() - inner.keys()
    added = [signature.parameters[name] for name in names]
    return {each.name for each in added if each.annotation is each.empty and each.default is not each.empty}


def _is_method(member: Any) -> bool:
    *_, innermost = layers(member)
    return inspect.isfunction(innermost)


def _written_doc(layer: Any) -> str | None:
    """The docstring of `layer`, unless it is the one that `dataclass` generates, which shows every name and default."""
    is_generated = hasattr(layer, "__dataclass_fields__") and (layer.__doc__ or "").startswith(f"{layer.__name__}(")
    if is_generated:
        return None
    return layer.__doc__  # type: ignore[no-any-return]


def _passes_keywords(wrapper: types.FunctionType, function: Any) -> bool:
    code, inner = wrapper.__code__, getattr(function, "__code__", wrapper.__code__)
    if hasattr(wrapper, "dispatch") or not set(code.co_varnames[: code.co_argcount]) <= set(inner.co_varnames):
        return False  # `singledispatch`, or a wrapper with its own names for the parameters
    return bool(code.co_flags & inspect.CO_VARKEYWORDS or not code.co_flags & inspect.CO_VARARGS)


def _runs_code(layer: Any) -> bool:
    """Whether `layer` has code of its own, and doesn't only pass the call on."""
    return isinstance(layer, type) or (
        inspect.isroutine(layer)
        and not isinstance(layer, types.MethodType)
        and not isinstance(layer, AIFunctionDeclaration)
    )
