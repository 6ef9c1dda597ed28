"""SIMD vectors for code generators: arithmetic on a `Vector` emits the LLVM instruction.

A vector is 64 bytes wide. LLVM splits it to fit the processor at hand.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from llvmlite import ir
from numba.core import cgutils

LANES = 16
FLOATS = ir.VectorType(ir.FloatType(), LANES)
DOUBLES = ir.VectorType(ir.DoubleType(), LANES // 2)
_INT32 = ir.IntType(32)


def align_stack(builder: Any) -> None:
    """Make this function spill vectors to whole cache lines, which LLVM otherwise does not."""
    cell = cgutils.alloca_once(builder, FLOATS)
    cell.align = 64
    builder.asm(ir.FunctionType(ir.VoidType(), [cell.type]), "", "r", [cell], side_effect=True)


def fence(builder: Any) -> None:
    """Keep the compiler from moving or merging loads across this point. It emits nothing."""
    builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)


def emit_prefetch(builder: Any, pointer: Any) -> None:
    """Start to load a cache line. Any address is safe."""
    line = builder.bitcast(pointer, cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [line.type, _INT32, _INT32, _INT32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [line, _INT32(0), _INT32(3), _INT32(1)])  # data, to read soon


@dataclass(frozen=True)
class Vector:
    builder: Any
    value: Any

    @classmethod
    def load_some(cls, builder: Any, pointer: Any, count: int) -> Self:
        """A vector of so many float32."""
        return cls.load(builder, pointer, ir.VectorType(FLOATS.element, count))

    @classmethod
    def load(cls, builder: Any, pointer: Any, kind: Any = FLOATS) -> Self:
        return cls(builder, builder.load(builder.bitcast(pointer, kind.as_pointer()), align=4))

    @classmethod
    def splat(cls, builder: Any, scalar: Any) -> Self:
        """The same number in every lane."""
        kind = FLOATS if scalar.type == FLOATS.element else DOUBLES
        first = builder.insert_element(kind(ir.Undefined), scalar, _INT32(0))
        return cls(builder, first).shuffle([0] * kind.count)

    @classmethod
    def constant(cls, builder: Any, number: float) -> Self:
        return cls(builder, FLOATS([number] * LANES))

    def store(self, pointer: Any) -> None:
        target = self.builder.bitcast(pointer, self.value.type.as_pointer())
        self.builder.store(self.value, target, align=4)

    def __add__(self, other: Self) -> Self:
        return self._like(self.builder.fadd(self.value, other.value))

    def __sub__(self, other: Self) -> Self:
        return self._like(self.builder.fsub(self.value, other.value))

    def __mul__(self, other: Self) -> Self:
        return self._like(self.builder.fmul(self.value, other.value))

    def __truediv__(self, other: Self) -> Self:
        return self._like(self.builder.fdiv(self.value, other.value))

    def __neg__(self) -> Self:
        return self._like(self.builder.fneg(self.value))

    def __abs__(self) -> Self:
        return self._call("fabs")

    def sqrt(self) -> Self:
        return self._call("sqrt")

    def fma(self, factor: Self, addend: Self) -> Self:
        """self * factor + addend"""
        return self._call("fmuladd", factor, addend)

    def if_less(self, other: Self, then: Self, otherwise: Self) -> Self:
        """Lane by lane, `then` where this is less than `other`. NaN is not less."""
        less = self.builder.fcmp_ordered("<", self.value, other.value)
        return self._like(self.builder.select(less, then.value, otherwise.value))

    def minimum(self, other: Self) -> Self:
        return self.if_less(other, self, other)

    def maximum(self, other: Self) -> Self:
        return other.if_less(self, self, other)

    def reduce(self, combine: Callable[[Self, Self], Self]) -> Any:
        """One number from all the lanes."""
        vector = self
        width = self.value.type.count
        while width := width // 2:
            vector = combine(vector.shuffle(range(width)), vector.shuffle(range(width, 2 * width)))
        return self.builder.extract_element(vector.value, _INT32(0))

    def bits_not_above(self, other: Self) -> Any:
        """An integer with one bit set for each lane that is at most the other's, or NaN."""
        lanes = self.builder.fcmp_unordered("<=", self.value, other.value)
        return self.builder.bitcast(lanes, ir.IntType(self.value.type.count))

    def shuffle(self, lanes: Sequence[int], other: Self | None = None) -> Self:
        """Pick lanes by number; those of `other` are numbered after this vector's."""
        mask = ir.VectorType(_INT32, len(lanes))(list(lanes))
        return self._like(self.builder.shuffle_vector(self.value, (other or self).value, mask))

    def _call(self, name: str, *others: Self) -> Self:
        kind = self.value.type
        values = [vector.value for vector in (self, *others)]
        function = cgutils.get_or_insert_function(
            self.builder.module,
            ir.FunctionType(kind, [kind] * len(values)),
            f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}",
        )
        return self._like(self.builder.call(function, values))

    def _like(self, value: Any) -> Self:
        return type(self)(self.builder, value)
