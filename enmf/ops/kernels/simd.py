"""A vector type for Numba, so that a kernel can hold a whole embedding in registers.

Numba keeps even a 64-float array in memory and loops over it. A `Vector` is an LLVM vector
instead, which LLVM splits into whatever registers the processor has:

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

# Sums may be reordered and fused, but infinities and NaNs keep their meaning.
FAST_MATH = ("contract", "reassoc", "nsz", "arcp")
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": set(FAST_MATH)}

kernel = numba.njit(cache=True, no_cfunc_wrapper=True, **_OPTIONS)
"""Decorates a function that Python calls."""

helper = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
"""Decorates a function that only kernels call."""

_FLOAT, _INT32 = ir.FloatType(), ir.IntType(32)


class _Sized(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"{type(self).__name__}{lanes}")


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
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.lanes))


def _spread(context: Any, builder: Any, value: Any, source: Any, lanes: int) -> Any:
    if isinstance(source, Vector):
        return value
    empty = ir.VectorType(_FLOAT, lanes)(ir.Undefined)
    scalar = context.cast(builder, value, source, types.float32)
    first = builder.insert_element(empty, scalar, _INT32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT32, lanes)(None))


def _address(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """The address of `table[row, column]`, given those three and their types."""
    table = context.make_array(kinds[0])(context, builder, values[0])
    index = [context.cast(builder, values[i], kinds[i], types.intp) for i in (1, 2)]
    return cgutils.get_item_pointer(context, builder, kinds[0], table, index)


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
            _spread(context, builder, value, kind, signature.return_type.lanes)
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return getattr(builder, instruction)(*sides, flags=FAST_MATH)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)


@intrinsic
def zeros(_typing: Any, width: Any) -> Any:
    """A vector of zeros."""
    return Vector(width.lanes)(width), lambda *_: ir.VectorType(_FLOAT, width.lanes)(None)


@intrinsic
def load(_typing: Any, width: Any, table: Any, row: Any, column: Any) -> Any:
    """`table[row, column : column + width]` of a C-ordered float32 table, unchecked."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature.args[1:], values[1:])
        vector = ir.VectorType(_FLOAT, width.lanes)
        return builder.load(builder.bitcast(address, vector.as_pointer()), align=4, typ=vector)

    return Vector(width.lanes)(width, table, row, column), build


@intrinsic
def store(_typing: Any, table: Any, row: Any, column: Any, vector: Any) -> Any:
    """`table[row, column : column + width] = vector`, unchecked."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature.args, values)
        builder.store(values[3], builder.bitcast(address, values[3].type.as_pointer()), align=4)

    return types.none(table, row, column, vector), build


@intrinsic
def prefetch(_typing: Any, width: Any, table: Any, row: Any, column: Any) -> Any:
    """Start to fetch from memory what the same `load` will soon read."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature.args[1:], values[1:])
        # The processor follows a longer row by itself.
        for offset in range(0, min(width.lanes, 64), 16):
            line = builder.gep(address, [_INT32(offset)], source_etype=_FLOAT)
            read, keep, data = _INT32(0), _INT32(3), _INT32(1)
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), [line, read, keep, data])

    return types.none(width, table, row, column), build


@intrinsic
def dot(_typing: Any, a: Any, b: Any) -> Any:
    """The inner product of two vectors."""

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        products = builder.fmul(*values, flags=FAST_MATH)
        name = f"llvm.vector.reduce.fadd.v{a.lanes}f32"
        return _call(builder, name, _FLOAT, [_FLOAT(0), products], fastmath=FAST_MATH)

    return types.float32(a, b), build


@intrinsic
def lanes_at_least(_typing: Any, vector: Any, floor: Any) -> Any:
    """One bit for each of up to 64 lanes, set where the lane is at least `floor`."""

    def build(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        floors = _spread(context, builder, values[1], floor, vector.lanes)
        bits = builder.bitcast(
            builder.fcmp_ordered(">=", values[0], floors), ir.IntType(vector.lanes)
        )
        return builder.zext(bits, ir.IntType(64))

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
