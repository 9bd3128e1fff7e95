"""A row of numbers that Numba holds in vector registers.

Numba's own vectoriser cannot keep a block of columns in registers while a loop walks down the rows. These few
operations can. They are plain LLVM, which splits them to fit the registers of any processor.
"""

from collections.abc import Callable
from ctypes import addressof, c_char
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model
from numpy.typing import DTypeLike, NDArray

WIDTH = 32
"""The lanes in a row. Of float64 that is four of the widest registers, which hides the latency of a multiply-add."""
FOLDED = 8
"""The float64 lanes in one register, which is what `fold_into` keeps."""

_CACHE_LINE = 64
_DEALT = sorted(range(WIDTH), key=lambda item: item % (WIDTH // FOLDED))
_PLACES = [_DEALT.index(item) for item in range(WIDTH)]
_INDEX = ir.IntType(32)


def aligned(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """An empty array that starts on a cache line, so that no register's load straddles two."""
    padded = np.empty(size + _CACHE_LINE, dtype)
    # NumPy's own `ctypes.data` takes several times as long.
    first = -addressof(c_char.from_buffer(padded.data)) % _CACHE_LINE // padded.itemsize
    return padded[first : first + size]


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        super().__init__(f"Lanes({dtype})")
        self.dtype = dtype


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, _row_of(manager.lookup(lanes.dtype).get_value_type()))


def _row_of(item: Any) -> Any:
    return ir.VectorType(item, WIDTH)


def _operation(result: Any = None) -> Callable[[Callable[..., Any]], Any]:
    """Make a function that emits LLVM callable from kernels. It is handed an array as a pointer to its first item.

    Unless `result` says otherwise, it returns lanes of the same numbers as its first operand.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
            given = [builder.extract_value(operands[0], place) for place in range(len(signature.args[0]))]
            values = [
                context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args[0], given, strict=True)
            ]
            emitted = emit(builder, *values)
            return context.get_dummy_value() if result is types.none else emitted

        def typed(_: Any, *kinds: Any) -> Any:
            return (result or Lanes(kinds[0].dtype))(types.StarArgTuple.from_types(kinds)), generate

        return intrinsic(typed)

    return decorate


def _pick(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, len(lanes)), lanes))


def _spread(builder: Any, value: Any) -> Any:
    """A number in every lane. Lanes stay as they are."""
    if isinstance(value.type, ir.VectorType):
        return value
    single = builder.insert_element(_row_of(value.type)(ir.Undefined), value, _INDEX(0))
    return _pick(builder, single, single, [0] * WIDTH)


def _address(builder: Any, array: Any, index: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(array, [index]), vector.as_pointer())


def _larger(builder: Any, best: Any, rival: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", rival, best), rival, best)


@_operation()
def load(builder: Any, array: Any, index: Any) -> Any:
    """A row from array[index] on, of a flat, contiguous array. Bounds are not checked."""
    return builder.load(_address(builder, array, index, _row_of(array.type.pointee)), align=1)


@_operation(types.none)
def store(builder: Any, array: Any, index: Any, lanes: Any) -> None:
    builder.store(lanes, _address(builder, array, index, lanes.type), align=1)


@_operation()
def plus(builder: Any, lanes: Any, addend: Any) -> Any:
    return builder.fadd(lanes, _spread(builder, addend))


@_operation()
def times(builder: Any, lanes: Any, factor: Any) -> Any:
    return builder.fmul(lanes, _spread(builder, factor))


@_operation()
def times_plus(builder: Any, lanes: Any, factor: Any, addend: Any) -> Any:
    name = f"llvm.fmuladd.v{WIDTH}{lanes.type.element.intrinsic_name}"
    kind = ir.FunctionType(lanes.type, [lanes.type] * 3)
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, [lanes, _spread(builder, factor), _spread(builder, addend)])


@_operation()
def larger(builder: Any, best: Any, rival: Any) -> Any:
    """The larger in each lane. A rival that is NaN loses."""
    return _larger(builder, best, rival)


@_operation()
def smaller(builder: Any, best: Any, rival: Any) -> Any:
    rival = _spread(builder, rival)
    return builder.select(builder.fcmp_ordered("<", rival, best), rival, best)


@_operation()
def replaced(builder: Any, lanes: Any, stand_in: Any, test: Any, bound: Any) -> Any:
    """The lanes, with `stand_in` in those where `test` is below `bound`."""
    return builder.select(builder.fcmp_ordered("<", test, _spread(builder, bound)), _spread(builder, stand_in), lanes)


@_operation()
def larger_outside(builder: Any, best: Any, rival: Any, places: Any, first: Any, count: Any) -> Any:
    """As `larger`, but a rival also loses where its lane's place is among the `count` from `first` on."""
    outside = builder.icmp_unsigned(">=", builder.sub(places, _spread(builder, first)), _spread(builder, count))
    return builder.select(outside, _larger(builder, best, rival), best)


@_operation()
def deal(builder: Any, lanes: Any) -> Any:
    """Deal the values out among the registers like cards, so that a `shift` takes one shuffle rather than four."""
    return _pick(builder, lanes, lanes, _DEALT)


@_operation()
def collect(builder: Any, dealt: Any) -> Any:
    """Undo `deal`."""
    return _pick(builder, dealt, dealt, _PLACES)


@_operation()
def shift(builder: Any, dealt: Any, entering: Any) -> Any:
    """Move each value to the place of the next, and put `entering` first."""
    return _pick(builder, dealt, _spread(builder, entering), [_PLACES[item - 1] if item else WIDTH for item in _DEALT])


@_operation(types.float64)
def last(builder: Any, dealt: Any) -> Any:
    return builder.extract_element(dealt, _INDEX(_PLACES[-1]))


@_operation(Lanes(types.int64))
def tags_from(builder: Any, first: Any) -> Any:
    """The integers from `first` up."""
    return builder.add(_spread(builder, first), _row_of(first.type)(list(range(WIDTH))))


@_operation()
def tag(builder: Any, lanes: Any, mask: Any, tags: Any) -> Any:
    """Overwrite the low bits under `mask`, so that a maximum also says where it came from."""
    kept = builder.and_(builder.bitcast(lanes, tags.type), _spread(builder, builder.not_(mask)))
    return builder.bitcast(builder.or_(kept, tags), lanes.type)


@_operation()
def tag_alike(builder: Any, lanes: Any, mask: Any, number: Any) -> Any:
    """As `tag`, with one number for all lanes. Sharing no step with `tag` lets each fuse into one instruction."""
    filled = builder.or_(builder.bitcast(lanes, _row_of(mask.type)), _spread(builder, mask))
    return builder.bitcast(builder.xor(filled, _spread(builder, builder.sub(mask, number))), lanes.type)


@_operation(types.none)
def fold_into(builder: Any, array: Any, index: Any, lanes: Any) -> None:
    """Raise the FOLDED items from array[index] on, so that the largest of them is no less than any lane."""
    address = _address(builder, array, index, ir.VectorType(lanes.type.element, FOLDED))
    best = builder.load(address, align=1)
    for first in range(0, WIDTH, FOLDED):
        best = _larger(builder, best, _pick(builder, lanes, lanes, list(range(first, first + FOLDED))))
    builder.store(best, address, align=1)
