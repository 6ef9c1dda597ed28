"""Distances under the Orientation Matching Scheme.

1. `options.py` checks a call's keywords, with `rings.py` for its features, `turns.py` for the turns
   that it tries, and `zoom.py` for its scale shifts. `model.py` does so for estimators.
2. The public functions are in `distances.py` (matrices), `pairs.py` (row by row, with angles),
   `pair_distance.py` with `pair_call.py` (for users' compiled code) and `invariants.py` (bounds).
3. `kernels/` does the arithmetic, for those and for `omsfast.search` and `omsfast.clustering`.
"""
