"""Declaring operations that Numba lacks, as LLVM instructions behind a typed Python signature."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from nudgelab.rt_core.compiled.jit import Function

Emitter = Callable[[Any, Any, Any, Any], Any]
"""Numba's lowering function: (context, builder, signature, arguments) to an LLVM value."""


class KernelOnlyError(TypeError):
    """A primitive was called from Python; it exists only inside compiled kernels."""


def define(function: Any, result: Any, *overloads: tuple[Any, ...], emit: Emitter) -> None:
    """Give `function` a meaning in kernels, for each tuple of argument type classes."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = staticmethod(function)

        def generic(self, arguments: tuple[Any, ...], _keywords: dict[str, Any]) -> Any:
            for kinds in overloads:
                if len(kinds) == len(arguments) and all(map(isinstance, arguments, kinds)):
                    return result(*arguments)
            return None

    infer_global(function, types.Function(Template))
    for kinds in overloads:
        lower_builtin(function, *kinds)(emit)


def primitive(result: Any, *overloads: tuple[Any, ...], emit: Emitter) -> Callable[[Function], Function]:
    """`define` as a decorator, for a declaration that only kernels can call."""

    def declare(function: Function) -> Function:
        define(function, result, *overloads, emit=emit)
        return function

    return declare
