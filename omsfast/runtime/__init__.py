"""How kernels are compiled, vectorised and spread over threads. It knows nothing of textures.

To write a kernel, read:

1. `jit.py`: the decorators, `kernel` for what Python calls and `step` for what kernels call.
2. `blocks.py`: how a kernel runs on many threads; `thread_pool.py` and `dask.py` spread Python.
3. `simd/` and `native.py`: vectors, pointers and prefetches as values in kernels.
4. `memory.py`, `rounding.py`, `files.py`, `child.py` and `forks.py`: small tools.

Beneath those, `compiler.py` arranges Numba's compiler, `cache.py` keeps its results for the
`processors.py` that can run them, `codegen.py` compiles generated code, and `linking.py` lets
users' own Numba code call ours. No other package imports Numba's internals or llvmlite.
"""
