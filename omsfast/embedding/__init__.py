"""From the records that an index stores to the points that it compares. It knows of no index.

Read `scheme.py` first: it says what an index fits on a sample of its rows, and chooses the
`Embedding` (`base.py`) for a search. There are two families:

- `rings.py` compares one descriptor under OMS, after any whitening (`whitener.py`, `whitening.py`).
- `fused.py` compares several. `scaling.py` normalises each, and `fusion.py` weighs them together.
  `fused_search.py` finds the nearest, and skips most rows by the bounds from `sketch.py`.

Training picks a fusion's attributes (`selection.py`), and fits a classifier on it (`ridge.py`).
"""
