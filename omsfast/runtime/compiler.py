"""Numba's compiler, arranged so that each kernel is optimised and turned into machine code once.

Left alone, Numba optimises every function twice and generates its machine code, then links a copy
into each caller and does it all again. Here a step is only simplified, and stays LLVM IR until a
kernel links it in. That halves the time of a first use.

This file relies on Numba's internals, which is why the project caps Numba's version.
"""

import contextlib
import gc
import logging
import pickle
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite import binding
from numba.core import caching, ccallback, codegen, compiler, registry, runtime, serialize
from numba.core.compiler_lock import global_compiler_lock

from omsfast.runtime.cache import Entries
from omsfast.runtime.forks import held_across_forks
from omsfast.runtime.processors import levels_within

# It hears of each kernel that is compiled, so that a command can explain the wait.
log = logging.getLogger("omsfast.runtime.jit")

held_across_forks(global_compiler_lock)


def lazy_kernel(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """For Python to call. It is loaded from the cache, or else compiled, on its first call."""
    dispatcher = registry.CPUDispatcher(function, {}, options, _KernelCompiler)
    dispatcher._cache = _KernelCache(function)
    return dispatcher


def lazy_step(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """For kernels to call. It has no machine code of its own."""
    options = options | {"no_cpython_wrapper": True}
    return _StepDispatcher(function, {}, options, _StepCompiler)


def c_function(function: Callable[..., None], arguments: tuple[Any, ...]) -> int:
    """Compile now, to a C function that lasts as long as the process. Returns its address."""
    callback = ccallback.CFunc(function, (arguments, numba.void), {}, {}, _KernelCompiler)
    callback._cache = _KernelCache(function)
    callback.compile()
    return callback.address


@global_compiler_lock
def link_module(entries: Entries, symbol: str, build: Callable[[Any], None]) -> int:
    """The address of a function that `build` adds to an LLVM module, unless it is cached."""
    generator = _generator()
    if stored := _load(entries, symbol):
        library = generator.unserialize_library(stored)
    else:
        library = _KernelLibrary(generator, symbol)
        module = library.create_ir_module(symbol)
        build(module)
        library.add_ir_module(module)
        _save(entries, symbol, library.serialize_using_object_code())
    return library.get_pointer_to_function(symbol)


def target_features() -> str:
    """Those of the processor that is being compiled for, such as "+avx2,-avx512f"."""
    return _generator().magic_tuple()[2]


class _StepDispatcher(registry.CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Numba would compile a step again for each constant that it is called with."""
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


class _KernelLibrary(codegen.JITCodeLibrary):
    def __init__(self, generator: Any, name: str) -> None:
        super().__init__(generator, name)
        self.enable_object_caching()

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in (each for each in module.functions if not each.is_declaration):
            if module.name == "wrapper":  # it only unpacks Python's arguments, but at great length
                function.add_function_attribute("noinline")
                function.add_function_attribute("optnone")
            else:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _StepLibrary(_KernelLibrary):
    # Numba would write a pointer into the machine code's data, and there is none.
    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelCompiler(compiler.Compiler):
    library_class = _KernelLibrary

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = self.library_class(_generator(), function.__qualname__)
        with _compiling():
            return super().compile_extra(function)


class _StepCompiler(_KernelCompiler):
    library_class = _StepLibrary


@contextlib.contextmanager
def _compiling() -> Iterator[None]:
    """Suspend two of the process's settings.

    Collecting garbage would take an eighth of the time. Kernels cannot run as Python, so they are
    compiled even under `NUMBA_DISABLE_JIT`, and so must be the parts of Numba that they call.
    """
    was_collecting = gc.isenabled()
    was_disabled = numba.config.DISABLE_JIT
    gc.disable()
    numba.config.DISABLE_JIT = False
    try:
        yield
    finally:
        numba.config.DISABLE_JIT = was_disabled
        if was_collecting:
            gc.enable()


class _KernelCache(caching.NullCache):
    """It goes by the function's name, so a closure must be named after all that it closes over."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._entries = Entries(function.__module__, function.__qualname__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own cache would import the whole compiler here, which a cached kernel never needs.
        runtime.rtsys.initialize(context)
        stored = _load(self._entries, str(signature))
        if stored is None:
            log.info("compiling %s", self._entries.name)
            return None
        (name, form, (machine_code, bitcode)), description, *rest = stored
        # Numba would parse the bitcode to learn the symbols. Only calling kernels need it.
        entry_points = description.llvm_cpython_wrapper_name, description.llvm_cfunc_wrapper_name
        context.codegen()._engine._defined_symbols.update(entry_points)
        library = name, form, (machine_code, binding.parse_assembly("").as_bitcode())
        result = compiler.CompileResult._rebuild(context, library, description, *rest)
        result.library._get_module_for_linking = lambda: binding.parse_bitcode(bitcode)
        return result

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # those are addresses in this process
            _save(self._entries, str(signature), result._reduce())


def _load(entries: Entries, variant: str) -> Any:
    """Code for this processor, or else for a portable level, unless the user names a processor."""
    system, name, features = _generator().magic_tuple()
    portable = [] if numba.config.CPU_NAME else levels_within(features)
    for processor in (name, features), *portable:
        if stored := entries.load((variant, system, *processor)):
            return pickle.loads(stored)
    return None


def _save(entries: Entries, variant: str, compiled: Any) -> None:
    entries.save((variant, *_generator().magic_tuple()), serialize.dumps(compiled))


def _generator() -> Any:
    return registry.cpu_target.target_context.codegen()
