"""Distances under the Orientation Matching Scheme.

Three routines measure a pair, and everything else consumes them:

- The *tile* (`tile.py`) estimates a block of distances in float32 from the DFT of each ring
  (`packing.py`), and flags the pairs that are near a limit or near its own rounding error.
- The *pair* code (`pair_code.py`) estimates every turn of one pair in float32, from its rings.
- The *direct* routine (`direct.py`) tries every turn on the original rows, in float64.

A matrix keeps the tile's estimates and measures the flagged pairs again. A search lets the
flags nominate, and reports only direct distances.
"""
