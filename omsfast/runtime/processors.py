"""The portable processor levels, for kernels that are compiled on one machine and run on others."""

from omsfast.errors import InputError

_V2 = "+cx16,+popcnt,+sahf,+sse4.2,+ssse3"
_V3 = _V2 + ",+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+xsave"
_V4 = _V3 + ",+avx512bw,+avx512cd,+avx512dq,+avx512f,+avx512vl"

# LLVM's name for each, and the features that it needs. The fastest comes first.
PORTABLE_LEVELS = {"x86-64-v4": _V4, "x86-64-v3": _V3, "x86-64-v2": _V2, "generic": ""}


def environment_for(level: str | None) -> dict[str, str]:
    """The variables under which Numba compiles for a portable level, or for this processor."""
    from llvmlite import binding
    from numba import config
    from numba.core.codegen import get_host_cpu_features

    if level is None:  # naming the processor keeps portable kernels from standing in
        return {"NUMBA_CPU_NAME": config.CPU_NAME or binding.get_host_cpu_name()}
    if level not in dict(levels_within(get_host_cpu_features())):
        raise InputError(f"compiling runs the kernels, and this processor is not of level {level}")
    return {"NUMBA_CPU_NAME": level, "NUMBA_CPU_FEATURES": PORTABLE_LEVELS[level]}


def levels_within(features: str) -> list[tuple[str, str]]:
    """The (name, features) of those that a processor with these features can run."""
    offered = {*features.split(","), ""}
    return [level for level in PORTABLE_LEVELS.items() if offered >= set(level[1].split(","))]
