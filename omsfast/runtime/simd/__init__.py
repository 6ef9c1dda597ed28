"""SIMD vectors: `vector.py` for code generators, and on it `lanes.py` and `complex_lanes.py` for
kernels. Loads and stores check no bounds.
"""
