"""Distances under the Orientation Matching Scheme.

Three routines measure a pair, and everything else consumes them:

- The *microkernel* estimates a block of distances in float32 from each ring's DFT
  (`packing.py`), and flags the pairs that are near a limit or near its own rounding error.
- The *pair* code (`pair_code.py`) estimates every turn of one pair in float32, from its rings.
- The *exact* routine (`exact.py`) tries every turn on the original rows, in float64.

A matrix keeps the microkernel's estimates and measures the flagged pairs again. A search lets the
flags nominate, and reports only exact distances.
"""
