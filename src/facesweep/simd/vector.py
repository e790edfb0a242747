"""A fixed-width vector type for Numba, with Python's operators.

Lanes keep their type and wrap on overflow. A number beside a vector is cast to the lane type and repeated.
Comparisons give a mask, which is a vector of booleans.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

type Vector = Any  # for annotations: vectors exist only in compiled code

INT32 = ir.IntType(32)
INT64 = ir.IntType(64)


class VectorType(types.Type):
    def __init__(self, lane: Any, count: int) -> None:
        self.lane, self.count = lane, count
        super().__init__(f"Vector({lane}, {count})")

    @property
    def is_float(self) -> bool:
        return isinstance(self.lane, types.Float)

    @property
    def is_signed(self) -> bool:
        return getattr(self.lane, "signed", False)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.lane).get_value_type(), vector.count))


def instruction(define: Callable[..., Any]) -> Any:
    """Declare a primitive. Lane counts reach it as literals, so they must be constants where it is called."""
    return intrinsic(prefer_literal=True)(define)


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def shuffle(builder: Any, first: Any, second: Any, order: Iterable[int]) -> Any:
    lanes = list(order)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT32, len(lanes)), lanes))


def repeat(builder: Any, value: Any, count: int) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), ir.Undefined), value, INT32(0))
    return shuffle(builder, single, single, [0] * count)


def _as_vector(context: Any, builder: Any, value: Any, source: Any, target: VectorType) -> Any:
    if isinstance(source, VectorType):
        return value
    return repeat(builder, context.cast(builder, value, source, target.lane), target.count)


def _common_type(*operands: Any) -> VectorType | None:
    vectors = {operand for operand in operands if isinstance(operand, VectorType)}
    return vectors.pop() if len(vectors) == 1 else None


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> tuple[VectorType, Any, Any]:
    vector = _common_type(*kinds)
    assert vector is not None
    left, right = (_as_vector(context, builder, *pair, vector) for pair in zip(values, kinds, strict=True))
    return vector, left, right


def _compare(builder: Any, vector: VectorType, symbol: str, left: Any, right: Any) -> Any:
    if vector.is_float:
        return builder.fcmp_ordered(symbol, left, right)
    return (builder.icmp_signed if vector.is_signed else builder.icmp_unsigned)(symbol, left, right)


def _define_operator(function: Any, emit: Callable[..., Any], gives_mask: bool = False) -> None:
    def result_type(left: Any, right: Any) -> VectorType | None:
        vector = _common_type(left, right)
        return VectorType(types.boolean, vector.count) if vector and gives_mask else vector

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature.args, values))

    type_callable(function)(lambda context: result_type)
    for kinds in ((VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)):
        lower_builtin(function, *kinds)(lower)


def _define_arithmetic(name: str, unsigned: str, signed: str, floating: str) -> None:
    def emit(builder: Any, vector: VectorType, left: Any, right: Any) -> Any:
        return getattr(builder, floating if vector.is_float else signed if vector.is_signed else unsigned)(left, right)

    _define_operator(getattr(operator, f"__{name}__"), emit)
    _define_operator(getattr(operator, f"__i{name}__"), emit)


def _define_comparison(function: Any, symbol: str) -> None:
    _define_operator(function, lambda builder, vector, *pair: _compare(builder, vector, symbol, *pair), True)


_define_arithmetic("add", "add", "add", "fadd")
_define_arithmetic("sub", "sub", "sub", "fsub")
_define_arithmetic("mul", "mul", "mul", "fmul")
_define_arithmetic("truediv", "", "", "fdiv")
_define_arithmetic("and", "and_", "and_", "")
_define_arithmetic("or", "or_", "or_", "")
_define_arithmetic("lshift", "shl", "shl", "")
_define_arithmetic("rshift", "lshr", "ashr", "")
_define_comparison(operator.lt, "<")
_define_comparison(operator.gt, ">")
_define_comparison(operator.ge, ">=")
_define_comparison(operator.eq, "==")


@instruction
def splat(typing: Any, value: Any, count: Any) -> Any:
    """`count` lanes that all hold `value`, in its type."""
    result = VectorType(types.unliteral(value), count.literal_value)
    return result(value, count), lambda context, builder, _, values: repeat(builder, values[0], result.count)


@instruction
def lane_numbers(typing: Any, count: Any) -> Any:
    """0, 1, 2 ... as int32."""
    result = VectorType(types.int32, count.literal_value)
    return result(count), lambda context, *_: ir.Constant(context.get_value_type(result), list(range(result.count)))


@instruction
def select(typing: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    """Choose lane by lane. Both choices may be numbers of one type."""
    result = _common_type(if_true, if_false) or VectorType(types.unliteral(if_true), mask.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choices = (_as_vector(context, builder, values[i], signature.args[i], result) for i in (1, 2))
        return builder.select(values[0], *choices)

    return result(mask, if_true, if_false), emit


def _extreme(symbol: str) -> Any:
    def extreme(typing: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            vector, left, right = _operands(context, builder, signature.args, values)
            return builder.select(_compare(builder, vector, symbol, left, right), left, right)

        return first(first, second), emit

    return instruction(extreme)


minimum = _extreme("<")
maximum = _extreme(">")


@instruction
def square_root(typing: Any, vector: Any) -> Any:
    name = f"llvm.sqrt.v{vector.count}f{vector.lane.bitwidth}"
    return vector(vector), lambda context, builder, _, values: call(builder, name, values[0].type, values[0])


@instruction
def convert(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same values in another lane type, as a C cast gives them."""
    result = VectorType(dtype.instance_type, vector.count)
    widens = result.lane.bitwidth > vector.lane.bitwidth
    if vector.is_float:
        name = ("fpext" if widens else "fptrunc") if result.is_float else "fptosi"
    elif result.is_float:
        name = "sitofp" if vector.is_signed else "uitofp"
    else:
        name = ("sext" if vector.is_signed else "zext") if widens else "trunc"

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, name)(values[0], context.get_value_type(result))

    return result(vector, dtype), emit


@instruction
def reinterpret(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as lanes of another type."""
    lane = dtype.instance_type
    result = VectorType(lane, vector.count * vector.lane.bitwidth // lane.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(result))

    return result(vector, dtype), emit


@instruction
def bits(typing: Any, mask: Any) -> Any:
    """A mask as an int64, with lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.count)), INT64)

    return types.int64(mask), emit


@instruction
def count_bits(typing: Any, number: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, values: builder.ctpop(values[0])


@instruction
def lowest_bit(typing: Any, number: Any) -> Any:
    """The position of the lowest bit that is set."""
    return types.int64(types.int64), lambda context, builder, _, values: builder.cttz(values[0], cgutils.false_bit)


@instruction
def total(typing: Any, vector: Any) -> Any:
    """The sum of a vector's lanes, added in halves."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        while (half := sums.type.count // 2) > 0:
            halves = (shuffle(builder, sums, sums, range(first, first + half)) for first in (0, half))
            sums = (builder.fadd if vector.is_float else builder.add)(*halves)
        return builder.extract_element(sums, INT32(0))

    return vector.lane(vector), emit
