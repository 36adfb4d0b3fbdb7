"""Explicit vectors for kernels whose loops LLVM does not vectorise well.

These are LLVM's portable vectors: it maps them to AVX-512, AVX2 or NEON. Arithmetic, bit and
comparison operators work on them, with a scalar on the right standing for all lanes. Offsets count
the elements of a contiguous array and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic
from numba.extending import models, overload, register_model

_INT32 = ir.IntType(32)


def intrinsic(definition: Callable[..., Any]) -> Any:
    return _intrinsic(prefer_literal=True)(definition)


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Any:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


register_model(Lanes)(_LanesModel)


def _address(context: Any, builder: Any, signature: Any, values: Any, pointee: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    offset = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), pointee.as_pointer())


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if isinstance(kind, Lanes):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, kind, lanes.dtype), _INT32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INT32, lanes.count), None))


def _call_llvm(builder: Any, name: str, result: Any, value: Any) -> Any:
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [value.type]), name)
    return builder.call(function, [value])


def _loader(result: Any, *arguments: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointee = context.get_value_type(result)
        return builder.load(_address(context, builder, signature, values, pointee), align=1)

    return result(*arguments), build


@intrinsic
def load(_: Any, array: Any, offset: Any, count: Any) -> Any:
    if not isinstance(count, types.IntegerLiteral):
        return None
    return _loader(Lanes(array.dtype, count.literal_value), array, offset, count)


@intrinsic
def load_as(_: Any, array: Any, offset: Any, count: Any, dtype: Any) -> Any:
    """The bytes at any offset, as lanes of another type."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    return _loader(Lanes(dtype.dtype, count.literal_value), array, offset, count, dtype)


@intrinsic
def load_word(_: Any, array: Any, offset: Any) -> Any:
    """The eight bytes at any offset, as an int64."""
    return _loader(types.int64, array, offset)


@intrinsic
def load_half_word(_: Any, array: Any, offset: Any) -> Any:
    """The four bytes at any offset, as an int32."""
    return _loader(types.int32, array, offset)


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to read a cache line. The offset may lie outside the array."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])  # to read, to keep, and of data

    return types.none(array, offset), build


@intrinsic
def gather(_: Any, array: Any, offset: Any, indices: Any) -> Any:
    """`array[offset + indices]`, widened to the integer type of the indices."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = context.get_value_type(array.dtype)
        start = _address(context, builder, signature, values, element)
        result = ir.Constant(ir.VectorType(element, indices.count), ir.Undefined)
        for position in map(_INT32, range(indices.count)):
            item = builder.load(builder.gep(start, [builder.extract_element(values[2], position)]))
            result = builder.insert_element(result, item, position)
        return builder.zext(result, values[2].type)

    return indices(array, offset, indices), build


@intrinsic
def lookup(_: Any, table: Any, indices: Any) -> Any:
    """The lanes of `table` at `indices`. LLVM makes one permutation of it where the CPU has that."""
    kind = Lanes(table.dtype, indices.count)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = ir.Constant(context.get_value_type(kind), ir.Undefined)
        for position in map(_INT32, range(indices.count)):
            item = builder.extract_element(values[0], builder.extract_element(values[1], position))
            result = builder.insert_element(result, item, position)
        return result

    return kind(table, indices), build


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, values[2].type), align=1)

    return (types.none(array, offset, lanes), build) if lanes.dtype == array.dtype else None


@intrinsic
def splat(_: Any, value: Any, count: Any) -> Any:
    if not isinstance(count, types.IntegerLiteral):
        return None
    lanes = Lanes(types.unliteral(value), count.literal_value)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_lanes(context, builder, values[0], value, lanes)

    return lanes(value, count), build


@intrinsic
def to_float(_: Any, lanes: Any, dtype: Any) -> Any:
    """Integer lanes as `np.float32` or `np.float64`."""
    result = Lanes(dtype.dtype, lanes.count)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convert = builder.sitofp if lanes.dtype.signed else builder.uitofp
        return convert(values[0], context.get_value_type(result))

    return result(lanes, dtype), build


@intrinsic
def widened(_: Any, lanes: Any, dtype: Any) -> Any:
    """Unsigned lanes as a wider type of integer."""
    result = Lanes(dtype.dtype, lanes.count)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(values[0], context.get_value_type(result))

    return result(lanes, dtype), build


@intrinsic
def rounded(_: Any, lanes: Any, dtype: Any) -> Any:
    """Float lanes as the nearest integers of a signed type, which must hold them."""
    result, name = Lanes(dtype.dtype, lanes.count), f"llvm.rint.v{lanes.count}f{lanes.dtype.bitwidth}"

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = _call_llvm(builder, name, values[0].type, values[0])
        return builder.fptosi(whole, context.get_value_type(result))

    return result(lanes, dtype), build


@intrinsic
def select(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], _as_lanes(context, builder, values[1], chosen, other), values[2])

    return other(mask, chosen, other), build


@intrinsic
def lane(_: Any, lanes: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(values[0], values[1])

    return lanes.dtype(lanes, index), build


@intrinsic
def popcount(_: Any, bits: Any) -> Any:
    """The set bits of a 64-bit integer, or of each 64-bit lane."""
    name = f"llvm.ctpop.v{bits.count}i64" if isinstance(bits, Lanes) else "llvm.ctpop.i64"

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call_llvm(builder, name, values[0].type, values[0])

    return bits(bits), build


@intrinsic
def sqrt(_: Any, lanes: Any) -> Any:
    name = f"llvm.sqrt.v{lanes.count}f{lanes.dtype.bitwidth}"

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call_llvm(builder, name, values[0].type, values[0])

    return lanes(lanes), build


def _reduction(combine: Callable[[Any, Any, Any], Any]) -> Any:
    def reduce(_: Any, lanes: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value, count = values[0], lanes.count
            while count > 1:
                count //= 2
                picks = (list(range(start, start + count)) for start in (0, count))
                masks = (ir.Constant(ir.VectorType(_INT32, count), pick) for pick in picks)
                low, high = [builder.shuffle_vector(value, value, mask) for mask in masks]
                value = combine(builder, low, high)
            return builder.extract_element(value, _INT32(0))

        return lanes.dtype(lanes), build

    return intrinsic(reduce)


def _add(builder: Any, low: Any, high: Any) -> Any:
    return builder.add(low, high) if isinstance(low.type.element, ir.IntType) else builder.fadd(low, high)


total = _reduction(_add)
largest = _reduction(
    lambda builder, low, high: builder.select(builder.fcmp_ordered(">", low, high), low, high)
)


def _define(symbol: Any, on_ints: str, on_floats: str, comparison: str | None = None) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = values[0], _as_lanes(context, builder, values[1], right, left)
            instruction = getattr(builder, on_floats if isinstance(left.dtype, types.Float) else on_ints)
            return instruction(comparison, *operands) if comparison else instruction(*operands)

        return (Lanes(types.boolean, left.count) if comparison else left)(left, right), build

    def implement(left, right):  # type: ignore[no-untyped-def]  # numba wants the lambda's very signature
        return (lambda left, right: apply(left, right)) if isinstance(left, Lanes) else None

    overload(symbol, jit_options={"forceinline": True})(implement)


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.truediv, "sdiv", "fdiv")
_define(operator.and_, "and_", "and_")
_define(operator.or_, "or_", "or_")
_define(operator.xor, "xor", "xor")
_define(operator.lshift, "shl", "shl")
_define(operator.rshift, "ashr", "ashr")
_define(operator.gt, "icmp_signed", "fcmp_ordered", ">")
