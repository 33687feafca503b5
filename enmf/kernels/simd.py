"""A vector type for Numba, so that a kernel can hold a whole embedding in registers.

Numba keeps even a 64-float array in memory and loops over it. A `Vector` is a few LLVM
vectors of 16 floats instead, which LLVM puts in whatever registers the processor has:

    q = load(width, items, v, 0)
    gradient += dot(q, p) * q

`width` is a `Width`. Its number is part of its Numba type, so a kernel is compiled, and cached
on disk, once for each width.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    NativeValue,
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
    unbox,
)

from enmf.kernels.compiling import FAST_MATH, helper

WIDEST = 1024
"""The most floats in a vector: LLVM takes too long over more."""

_FLOAT, _INT32 = ir.FloatType(), ir.IntType(32)
# One LLVM vector of the full width would be simpler, but is many times slower unless that width
# is a power of two.
_PIECE_LANES = 16
_PIECE = ir.VectorType(_FLOAT, _PIECE_LANES)
_HALF_PIECE = ir.VectorType(ir.HalfType(), _PIECE_LANES)
_CACHE_LINE = 64
_WHOLE_REGISTERS = 4, 8  # These widths need no mask, with which AMD's stores are slow.


class _Sized(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.starts = range(0, lanes, _PIECE_LANES)
        super().__init__(f"{type(self).__name__}{lanes}")

    def used(self, start: int) -> Any:
        """Which lanes of the piece at `start` belong to the vector. LLVM drops a full mask."""
        mask = [start + lane < self.lanes for lane in range(_PIECE_LANES)]
        return ir.VectorType(ir.IntType(1), _PIECE_LANES)(mask)


class WidthType(_Sized):
    pass


class Vector(_Sized):
    pass


@functools.cache
class Width:
    """The number of floats in a kernel's vectors."""

    def __init__(self, lanes: int) -> None:
        self._numba_type_ = WidthType(lanes)


register_model(WidthType)(models.OpaqueModel)
unbox(WidthType)(lambda _type, _value, c: NativeValue(c.context.get_dummy_value()))


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.ArrayType(_PIECE, len(vector.starts)))


def _pieces(context: Any, builder: Any, value: Any, kind: Any, like: _Sized) -> list[Any]:
    """The pieces of a vector, or of a number that is repeated in every lane."""
    if isinstance(kind, Vector):
        return cgutils.unpack_tuple(builder, value, len(like.starts))
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_PIECE(None), scalar, _INT32(0))
    spread = builder.shuffle_vector(first, first, ir.VectorType(_INT32, _PIECE_LANES)(None))
    return [spread] * len(like.starts)


def _addresses(context: Any, builder: Any, kinds: Any, values: Any, like: _Sized) -> list[Any]:
    """Each piece's address from `table[row, column]` on, given those three and their types."""
    table = context.make_array(kinds[0])(context, builder, values[0])
    index = [context.cast(builder, values[i], kinds[i], types.intp) for i in (1, 2)]
    first = cgutils.get_item_pointer(context, builder, kinds[0], table, index)
    number = context.get_data_type(kinds[0].dtype)
    return [builder.gep(first, [_INT32(start)], source_etype=number) for start in like.starts]


def _as_halves(builder: Any, addresses: list[Any]) -> list[Any]:
    return [builder.bitcast(address, _HALF_PIECE.as_pointer()) for address in addresses]


def _resized(builder: Any, value: Any, lanes: int) -> Any:
    """The first `lanes` lanes of an LLVM vector, with zeros where it has none."""
    picks = [min(lane, value.type.count) for lane in range(lanes)]
    return builder.shuffle_vector(value, value.type(None), ir.VectorType(_INT32, lanes)(picks))


def _call(builder: Any, name: str, result: Any, arguments: list[Any], **options: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, **options)


def _define_operator(operation: Callable[..., Any], instruction: str) -> None:
    @type_callable(operation)
    def result_type(_context: Any) -> Any:
        return lambda a, b: next((side for side in (a, b) if isinstance(side, Vector)), None)

    @lower_builtin(operation, Vector, Vector)
    @lower_builtin(operation, Vector, types.Number)
    @lower_builtin(operation, types.Number, Vector)
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sides = [
            _pieces(context, builder, value, kind, signature.return_type)
            for value, kind in zip(values, signature.args, strict=True)
        ]
        apply = functools.partial(getattr(builder, instruction), flags=FAST_MATH)
        return cgutils.pack_array(builder, list(map(apply, *sides, strict=True)))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)


@intrinsic
def half(_typing: Any, width: Any) -> Any:
    """Half of a width."""
    return WidthType(max(1, width.lanes // 2))(width), lambda context, *_: context.get_dummy_value()


@intrinsic
def zeros(_typing: Any, width: Any) -> Any:
    """A vector of zeros."""
    return Vector(width.lanes)(width), lambda *_: ir.ArrayType(_PIECE, len(width.starts))(None)


@intrinsic
def load(_typing: Any, width: Any, table: Any, row: Any, column: Any) -> Any:
    """`table[row, column : column + width]` of a C-ordered float32 table, unchecked.

    Numba has no float16 arrays, so a table of uint16 stands for one. Its rows are whole pieces.
    """

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = _addresses(context, builder, signature.args[1:], values[1:], width)
        if table.dtype == types.uint16:
            halves = [builder.load(address, align=2) for address in _as_halves(builder, addresses)]
            return cgutils.pack_array(builder, [builder.fpext(one, _PIECE) for one in halves])
        if width.lanes in _WHOLE_REGISTERS:
            short = ir.VectorType(_FLOAT, width.lanes)
            loaded = builder.load(builder.bitcast(addresses[0], short.as_pointer()), align=4)
            return cgutils.pack_array(builder, [_resized(builder, loaded, _PIECE_LANES)])
        name = f"llvm.masked.load.v{_PIECE_LANES}f32.p0"
        pieces = [
            _call(builder, name, _PIECE, [address, _INT32(4), width.used(start), _PIECE(None)])
            for start, address in zip(width.starts, addresses, strict=True)
        ]
        return cgutils.pack_array(builder, pieces)

    return Vector(width.lanes)(width, table, row, column), build


@intrinsic
def store(_typing: Any, table: Any, row: Any, column: Any, vector: Any) -> Any:
    """`table[row, column : column + width] = vector`, unchecked."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        addresses = _addresses(context, builder, signature.args, values, vector)
        pieces = _pieces(context, builder, values[3], vector, vector)
        if table.dtype == types.uint16:
            for address, piece in zip(_as_halves(builder, addresses), pieces, strict=True):
                builder.store(builder.fptrunc(piece, _HALF_PIECE), address, align=2)
            return
        if vector.lanes in _WHOLE_REGISTERS:
            short = _resized(builder, pieces[0], vector.lanes)
            builder.store(short, builder.bitcast(addresses[0], short.type.as_pointer()), align=4)
            return
        name = f"llvm.masked.store.v{_PIECE_LANES}f32.p0"
        for start, address, piece in zip(vector.starts, addresses, pieces, strict=True):
            _call(builder, name, ir.VoidType(), [piece, address, _INT32(4), vector.used(start)])

    return types.none(table, row, column, vector), build


@intrinsic
def prefetch(_typing: Any, width: Any, table: Any, row: Any, column: Any) -> Any:
    """Start to fetch from memory what the same `load` will soon read."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        addresses = _addresses(context, builder, signature.args[1:], values[1:], width)
        pieces_per_line = 8 * _CACHE_LINE // (table.dtype.bitwidth * _PIECE_LANES)
        for line in addresses[::pieces_per_line][:4]:  # The processor follows a longer row itself.
            read, keep, data = _INT32(0), _INT32(3), _INT32(1)
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), [line, read, keep, data])

    return types.none(width, table, row, column), build


@intrinsic
def dot(_typing: Any, a: Any, b: Any) -> Any:
    """The inner product of two vectors."""

    def build(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        sides = [_pieces(context, builder, value, a, a) for value in values]
        terms = [builder.fmul(*pair, flags=FAST_MATH) for pair in zip(*sides, strict=True)]
        terms[-1] = builder.select(a.used(a.starts[-1]), terms[-1], _PIECE(None))
        total = functools.reduce(functools.partial(builder.fadd, flags=FAST_MATH), terms)
        name = f"llvm.vector.reduce.fadd.v{_PIECE_LANES}f32"
        return _call(builder, name, _FLOAT, [_FLOAT(0), total], fastmath=FAST_MATH)

    return types.float32(a, b), build


@intrinsic
def where_positive(_typing: Any, gate: Any, vector: Any) -> Any:
    """The vector, with 0 in each lane in which `gate` is 0 or less."""

    def build(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        sides, zero = [_pieces(context, builder, one, gate, gate) for one in values], _PIECE(None)
        kept = [
            builder.select(builder.fcmp_ordered("<=", test, zero), zero, piece)
            for test, piece in zip(*sides, strict=True)
        ]
        return cgutils.pack_array(builder, kept)

    return vector(gate, vector), build


@intrinsic
def lanes_at_least(_typing: Any, vector: Any, floor: Any) -> Any:
    """One bit for each of up to 64 lanes, set where the lane is at least `floor`."""

    def build(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        pieces = _pieces(context, builder, values[0], vector, vector)
        floors, word = _pieces(context, builder, values[1], floor, vector)[0], ir.IntType(64)
        bits = word(0)
        for start, piece in zip(vector.starts, pieces, strict=True):
            passed = builder.and_(builder.fcmp_ordered(">=", piece, floors), vector.used(start))
            part = builder.zext(builder.bitcast(passed, ir.IntType(_PIECE_LANES)), word)
            bits = builder.or_(bits, builder.shl(part, word(start)))
        return bits

    return types.int64(vector, floor), build


@intrinsic
def lowest_bit(_typing: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(1))

    return types.int64(types.int64), build


@helper
def at(values: Any, index: int) -> Any:
    """`values[index]`, where an array of one value stands for that value everywhere."""
    return values[numba.uintp(min(index, len(values) - 1))]
