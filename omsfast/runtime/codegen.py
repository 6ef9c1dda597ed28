"""C functions whose LLVM IR is written by Python code, for loops whose shape depends on options.

A generator gets an llvmlite `IRBuilder`, and writes with it, with `Vector`s and with the helpers
here. Kernels call the result by its address, and so are compiled once for all options.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock

from omsfast.runtime.cache import Entries
from omsfast.runtime.compiler import c_function, link_module, target_features

INDEX = cgutils.intp_t  # a type; calling it gives a constant
FLOAT = ir.FloatType()
MASK = ir.IntType(16)  # a bit for each lane


class Generator:
    """Makes the variants of a C function that returns nothing, each once in a process.

    Args:
        module: The caller's `__name__`. A change to its sources outdates the cached variants.
        arguments: The type of each, by name.
    """

    def __init__(self, module: str, name: str, arguments: Mapping[str, Any]) -> None:
        self._entries = Entries(module, name)
        self._arguments = arguments
        self._addresses: dict[str, int] = {}  # for ever, because a running kernel may hold any

    def address(self, variant: str, emit: Callable[[Any, dict[str, Any]], None]) -> int:
        """`emit(builder, arguments)` writes the body. `variant` must determine what it writes."""
        symbol = f"{self._entries.name}.{variant}"

        def build(module: Any) -> None:
            kind = ir.FunctionType(ir.VoidType(), self._arguments.values())
            function = ir.Function(module, kind, symbol)
            builder = ir.IRBuilder(function.append_basic_block())
            emit(builder, dict(zip(self._arguments, function.args, strict=True)))
            builder.ret_void()

        with global_compiler_lock:
            if variant not in self._addresses:
                self._addresses[variant] = link_module(self._entries, symbol, build)
            return self._addresses[variant]


def export(symbol: str, function: Callable[..., None], *arguments: Any) -> None:
    """Compile a Python function of these Numba types, for generated code to `emit_call`."""
    function.__qualname__ = symbol
    binding.add_symbol(symbol, c_function(function, arguments))


def emit_call(builder: Any, symbol: str, arguments: Sequence[Any]) -> None:
    kind = ir.FunctionType(ir.VoidType(), [value.type for value in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), arguments)


@contextlib.contextmanager
def loop(builder: Any, stop: Any, step: int = 1, start: Any = None) -> Iterator[Any]:
    """Gives the index. What is written in the `with` block is the loop's body."""
    with cgutils.for_range_slice(builder, start or INDEX(0), stop, INDEX(step)) as (index, _):
        yield index


def variable(builder: Any, value: Any) -> Any:
    """A pointer to a new local variable, for `builder.load` and `builder.store`."""
    return cgutils.alloca_once_value(builder, value)


def advance(builder: Any, pointer: Any, index: Any, stride: int = 1) -> Any:
    """`pointer + index * stride`, for an index that is a constant or is computed."""
    index = INDEX(index) if isinstance(index, int) else index
    return builder.gep(pointer, [builder.mul(index, INDEX(stride))])


def vector_registers() -> int:
    """How many whole vectors the target processor's registers hold. AVX2 and NEON agree."""
    return 32 if "+avx512f" in target_features() else 8
