"""The portable processor levels, for kernels that are compiled on one machine and run on others."""

_V2 = "+cx16,+popcnt,+sahf,+sse4.2,+ssse3"
_V3 = _V2 + ",+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+xsave"
_V4 = _V3 + ",+avx512bw,+avx512cd,+avx512dq,+avx512f,+avx512vl"

# LLVM's name for each, and the features that it needs. The fastest comes first.
PORTABLE_LEVELS = {"x86-64-v4": _V4, "x86-64-v3": _V3, "x86-64-v2": _V2, "generic": ""}


def levels_within(features: str) -> list[tuple[str, str]]:
    """The (name, features) of those that a processor with these features can run."""
    offered = {*features.split(","), ""}
    return [level for level in PORTABLE_LEVELS.items() if offered >= set(level[1].split(","))]
