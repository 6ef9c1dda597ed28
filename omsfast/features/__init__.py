"""From images to descriptors.

`descriptors.py` declares each descriptor, and a `Recipe` (`recipe.py`) chooses among them.
`pieces.py` cuts an image into pages and tiles, and `extract.py` describes those on many threads.
The descriptors themselves are computed in `gabor`, `surface` and `photo`.
"""
