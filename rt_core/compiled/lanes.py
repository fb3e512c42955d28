"""Sixteen floats as one value, held in SIMD registers.

With it a kernel writes `stiffness * (target - q)` and allocates nothing. Unused lanes hold zero.
They are in double precision, or in single where they come from a single-precision array or number.
"""

import operator
from collections.abc import Callable
from typing import Any, Protocol, SupportsFloat

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from nudgelab.rt_core.arrays import LANES, Array, Singles
from nudgelab.rt_core.compiled.primitives import Emitter, KernelOnlyError, define, primitive


class Lanes(Protocol):
    def __add__(self, other: "Lanes | float") -> "Lanes": ...
    def __radd__(self, other: float) -> "Lanes": ...
    def __sub__(self, other: "Lanes | float") -> "Lanes": ...
    def __rsub__(self, other: float) -> "Lanes": ...
    def __mul__(self, other: "Lanes | float") -> "Lanes": ...
    def __rmul__(self, other: float) -> "Lanes": ...
    def __truediv__(self, other: "Lanes | float") -> "Lanes": ...
    def __rtruediv__(self, other: float) -> "Lanes": ...
    def __neg__(self) -> "Lanes": ...
    def __abs__(self) -> "Lanes": ...
    def __getitem__(self, lane: int) -> float: ...


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        super().__init__(f"lanes of {element}")
        self.element = element


_LANES, _SINGLES = _LanesType(types.float64), _LanesType(types.float32)
_VECTORS = {_LANES: ir.VectorType(ir.DoubleType(), LANES), _SINGLES: ir.VectorType(ir.FloatType(), LANES)}
_VECTOR = _VECTORS[_LANES]
_INDEX = ir.IntType(32)
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTORS[kind]))

_UNARY = (_LanesType,)
_BINARY = ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType))


def _precision(kinds: Any) -> _LanesType:
    lanes = [kind for kind in kinds if isinstance(kind, _LanesType)]
    return (
        lanes[0] if lanes else _SINGLES if getattr(kinds[0], "dtype", kinds[0]) == types.float32 else _LANES
    )


def _alike(*kinds: Any) -> Any:
    """The signature of an operation that gives lanes of its arguments' precision."""
    return _precision(kinds)(*kinds)


def _element(*kinds: Any) -> Any:
    return _precision(kinds).element(*kinds)


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


def _as_vector(context: Any, builder: Any, lanes: _LanesType, kind: Any, value: Any) -> Any:
    if kind == lanes:
        return value
    number = context.cast(builder, value, kind, lanes.element)
    return _shuffled(builder, builder.insert_element(_VECTORS[lanes](None), number, _INDEX(0)), [0] * LANES)


def _lanewise(operation: Callable[..., Any]) -> Emitter:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs, lanes = zip(signature.args, arguments, strict=True), _precision(signature.args)
        return operation(builder, *(_as_vector(context, builder, lanes, *pair) for pair in pairs))

    return emit


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _llvm(name: str) -> Callable[..., Any]:
    def call(builder: Any, vector: Any) -> Any:
        signature, element = ir.FunctionType(vector.type, [vector.type]), vector.type.element.intrinsic_name
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}{element}")
        return builder.call(function, [vector])

    return call


def _second_if(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), b, a)


def _above(builder: Any, a: Any, b: Any) -> Any:
    return builder.uitofp(builder.fcmp_ordered(">", a, b), a.type)


def _folded(operation: Callable[..., Any]) -> Emitter:
    def fold(builder: Any, vector: Any) -> Any:
        while (half := vector.type.count // 2) > 0:
            halves = (_shuffled(builder, vector, list(range(start, start + half))) for start in (0, half))
            vector = operation(builder, *halves)
        return builder.extract_element(vector, _INDEX(0))

    return _lanewise(fold)


def _emit_totals(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    """Each round adds the halves of every sum, and packs two vectors' results into one."""
    vectors = cgutils.unpack_tuple(builder, arguments[0])
    while (width := len(vectors)) > 1:
        low = [start + lane for start in range(0, 2 * LANES, width) for lane in range(width // 2)]
        halves = [
            ir.Constant(ir.VectorType(_INDEX, LANES), [lane + skip for lane in low])
            for skip in (0, width // 2)
        ]
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [builder.fadd(*(builder.shuffle_vector(*pair, half) for half in halves)) for pair in pairs]
    return vectors[0]


def _address(context: Any, builder: Any, kinds: Any, arguments: Any, width: int = LANES) -> Any:
    """Where the lanes start. Indices that are left out are zero."""
    array = context.make_array(kinds[0])(context, builder, arguments[0])
    zero = context.get_constant(types.intp, 0)
    start = [context.cast(builder, arguments[at], kinds[at], types.intp) for at in range(1, len(kinds))]
    start += [zero] * (kinds[0].ndim - len(start))
    if context.enable_boundscheck:
        last = start[:-1] + [builder.add(start[-1], zero.type(width - 1))]
        cgutils.get_item_pointer(context, builder, kinds[0], array, last, boundscheck=True)
    pointer = cgutils.get_item_pointer(context, builder, kinds[0], array, start)
    return builder.bitcast(pointer, _VECTORS[_precision(kinds)].as_pointer())


def _emit_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector = _VECTORS[signature.return_type]
    return builder.load(_address(context, builder, signature.args, arguments), align=4, typ=vector)


def _emit_load_singles(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    singles = _VECTORS[_SINGLES]
    pointer = builder.bitcast(
        _address(context, builder, signature.args, arguments, LANES // 2), singles.as_pointer()
    )
    return builder.fpext(builder.load(pointer, align=8, typ=singles), _VECTOR)


def _emit_store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(arguments[-1], _address(context, builder, signature.args[:-1], arguments), align=4)
    return context.get_dummy_value()


def _emit_add_quarters(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (array, at, stride, lanes), kinds, width = arguments, signature.args[:2], LANES // 4
    for start in range(0, LANES, width):
        quarter = _shuffled(builder, lanes, list(range(start, start + width)))
        pointer = builder.bitcast(
            _address(context, builder, kinds, (array, at), width), quarter.type.as_pointer()
        )
        builder.store(
            builder.fadd(builder.load(pointer, align=4, typ=quarter.type), quarter), pointer, align=4
        )
        at = builder.add(at, stride)
    return context.get_dummy_value()


def _emit_pack(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector = _VECTOR(None)
    for lane, value in enumerate(cgutils.unpack_tuple(builder, arguments[0])):
        number = context.cast(builder, value, signature.args[0][lane], types.float64)
        vector = builder.insert_element(vector, number, _INDEX(lane))
    return vector


def _lanes_where(comparison: str) -> Emitter:
    numbers = _VECTOR([float(lane) for lane in range(LANES)])
    return _lanewise(
        lambda builder, bound: builder.uitofp(builder.fcmp_ordered(comparison, numbers, bound), _VECTOR)
    )


for _operators, _name in (
    ((operator.add, operator.iadd), "fadd"),
    ((operator.sub, operator.isub), "fsub"),
    ((operator.mul, operator.imul), "fmul"),
    ((operator.truediv, operator.itruediv), "fdiv"),
):
    for _operator in _operators:
        define(_operator, _alike, *_BINARY, emit=_lanewise(_arithmetic(_name)))
define(operator.neg, _alike, _UNARY, emit=_lanewise(lambda builder, vector: builder.fneg(vector)))
define(abs, _alike, _UNARY, emit=_lanewise(_llvm("fabs")))
define(
    operator.getitem,
    _element,
    (_LanesType, types.Integer),
    emit=lambda _context, builder, _signature, arguments: builder.extract_element(*arguments),
)


@primitive(_alike, *((types.Array,) + (types.Integer,) * count for count in range(3)), emit=_emit_load)
def load(array: Array | Singles, index: int = 0, column: int = 0) -> Lanes:
    """Sixteen values of a vector from element `index` on, or of a matrix's row `index` from `column` on."""
    raise KernelOnlyError


@primitive(_LANES, (types.Array, types.Integer), emit=_emit_load_singles)
def load_singles(array: Array, index: int) -> Lanes:
    """Sixteen single-precision values that are kept in eight elements of a vector."""
    raise KernelOnlyError


@primitive(types.none, (types.Array, _LanesType), emit=_emit_store)
def store(array: Array, value: Lanes) -> None:
    raise KernelOnlyError


@primitive(types.none, (types.Array, types.Integer, _LanesType), emit=_emit_store)
def store_at(array: Array | Singles, index: int, value: Lanes) -> None:
    """The reverse of `load(array, index)`."""
    raise KernelOnlyError


@primitive(types.none, (types.Array, types.Integer, types.Integer, _LanesType), emit=_emit_store)
def store_in(matrix: Singles, row: int, column: int, value: Lanes) -> None:
    """The reverse of `load(matrix, row, column)`."""
    raise KernelOnlyError


@primitive(types.none, (types.Array, types.Integer, types.Integer, _LanesType), emit=_emit_add_quarters)
def add_quarters(array: Singles, index: int, stride: int, value: Lanes) -> None:
    """Add each four lanes to four elements of a vector: from `index` on, and then `stride` further on."""
    raise KernelOnlyError


@primitive(_alike, *_BINARY, emit=_lanewise(_above))
def above(value: Lanes, bound: Lanes | float) -> Lanes:
    """One where `value` is greater, zero elsewhere."""
    raise KernelOnlyError


@primitive(_alike, (types.Number,), emit=_lanewise(lambda _builder, vector: vector))
def filled(value: SupportsFloat) -> Lanes:
    raise KernelOnlyError


@primitive(_LANES, (types.BaseTuple,), emit=_emit_pack)
def pack(values: tuple[float, ...]) -> Lanes:
    raise KernelOnlyError


@primitive(_LANES, (types.Integer,), emit=_lanes_where("=="))
def unit(lane: int) -> Lanes:
    """One in `lane`, zero elsewhere."""
    raise KernelOnlyError


@primitive(_LANES, (types.Integer,), emit=_lanes_where("<"))
def leading(count: int) -> Lanes:
    """One in the first `count` lanes, zero elsewhere."""
    raise KernelOnlyError


@primitive(_alike, *_BINARY, emit=_lanewise(_second_if(">")))
def minimum(value: Lanes, bound: Lanes | float) -> Lanes:
    """A NaN in `value` stays NaN."""
    raise KernelOnlyError


@primitive(_alike, *_BINARY, emit=_lanewise(_second_if("<")))
def maximum(value: Lanes, bound: Lanes | float) -> Lanes:
    """A NaN in `value` stays NaN."""
    raise KernelOnlyError


@primitive(_alike, _UNARY, emit=_lanewise(_llvm("sqrt")))
def sqrt(value: Lanes) -> Lanes:
    raise KernelOnlyError


@primitive(_element, _UNARY, emit=_folded(_arithmetic("fadd")))
def total(value: Lanes) -> float:
    raise KernelOnlyError


@primitive(lambda values: values.dtype(values), (types.UniTuple,), emit=_emit_totals)
def totals(values: tuple[Lanes, ...]) -> Lanes:
    """Lane n is the `total` of the nth of sixteen values, for a third of the work."""
    raise KernelOnlyError


@primitive(_element, _UNARY, emit=_folded(_second_if("<")))
def largest(value: Lanes) -> float:
    raise KernelOnlyError
