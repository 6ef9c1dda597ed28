"""From images to descriptors.

`descriptors.py` declares each descriptor, and a `Recipe` (`recipe.py`) chooses among them.
`pieces.py` cuts an image into pages and tiles, and `batch.py` describes those. `extract.py` spreads
the batches over threads, which may hand them to `processes.py` or `dask_workers.py`.
The descriptors themselves are computed in `gabor`, `surface` and `photo`.
"""
