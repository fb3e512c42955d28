"""Calling a function that is compiled apart from the loop, through its address."""

from typing import Any

from numba import types

from nudgelab.rt_core.compiled.primitives import KernelOnlyError, primitive


def _emit_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    convention, kinds = context.call_conv, signature.args[1:]
    pointer = builder.inttoptr(arguments[0], convention.get_function_type(types.none, kinds).as_pointer())
    status, _ = convention.call_function(builder, pointer, types.none, kinds, arguments[1:])
    return builder.not_(status.is_error)


@primitive(types.boolean, (types.Integer, types.Record, types.Type), emit=_emit_call)
def call_at(address: int, first: Any, second: Any) -> bool:
    """False if it raised. The exception is dropped here: reporting it would take the GIL."""
    raise KernelOnlyError


def address_of(function: Any, *kinds: Any) -> int:
    """Valid while the compiled `function` lives. It must take these two types and return nothing."""
    code = function.get_compile_result(types.none(*kinds))
    return int(code.library.get_pointer_to_function(code.fndesc.llvm_func_name))
