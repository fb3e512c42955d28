"""Views of memory that Python owns, and counters shared between threads."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.np.arrayobj import populate_array

from nudgelab.rt_core.arrays import Array, Integers
from nudgelab.rt_core.compiled.jit import inline
from nudgelab.rt_core.compiled.primitives import KernelOnlyError, primitive
from nudgelab.rt_core.compiled.records import Record

_FLOATS = types.float64[::1]


class Payload(Record):
    """Floats that Python keeps alive and unchanged for as long as the loop may read them."""

    address: int
    length: int


def _view(context: Any, builder: Any, pointer: Any, length: Any) -> Any:
    array = context.make_array(_FLOATS)(context, builder)
    size = context.get_constant(types.intp, 8)
    populate_array(array, data=pointer, shape=[length], strides=[size], itemsize=size, meminfo=None)
    return array._getvalue()


def _emit_contents(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (kind,), (payload,) = signature.args, arguments
    address, length = (
        context.get_getattr(kind, field)(context, builder, kind, payload, field)
        for field in ("address", "length")
    )
    return _view(context, builder, builder.inttoptr(address, ir.DoubleType().as_pointer()), length)


def _emit_floats_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    length = context.get_constant(types.intp, signature.args[0].size // 8)
    return _view(context, builder, builder.bitcast(arguments[0], ir.DoubleType().as_pointer()), length)


def _emit_acquire(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    counter = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.load_atomic(counter.data, "acquire", 8)


def _emit_release(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    counter = context.make_array(signature.args[0])(context, builder, arguments[0])
    builder.store_atomic(arguments[1], counter.data, "release", 8)
    return context.get_dummy_value()


@primitive(_FLOATS, (types.Record,), emit=_emit_contents)
def contents(payload: Payload) -> Array:
    raise KernelOnlyError


@primitive(_FLOATS, (types.Record,), emit=_emit_floats_of)
def floats_of(record: Record) -> Array:
    """A record that holds only floats, as one vector."""
    raise KernelOnlyError


@primitive(types.int64, (types.Array,), emit=_emit_acquire)
def acquire(counter: Integers) -> int:
    """Read `counter[0]`, and with it everything written before its `release`."""
    raise KernelOnlyError


@primitive(types.none, (types.Array, types.Integer), emit=_emit_release)
def release(counter: Integers, value: int) -> None:
    raise KernelOnlyError


@inline
def adopt(payload: Payload, source: Payload) -> None:
    payload.address, payload.length = source.address, source.length


@inline
def copy_floats(source: Array, target: Array) -> None:
    """Fill `target` from the start of `source`."""
    for index in range(len(target)):
        target[index] = source[index]


def point_at(payload: Payload, floats: Array) -> None:
    payload.address, payload.length = floats.ctypes.data, floats.size
