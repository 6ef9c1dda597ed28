"""Divide an image into regions: by edges, by grey level, or by texture.

Start at `methods.py`, which reads an image (`reading.py`) and applies one method. The texture map
(`texture.py`) describes a grid of cells (`cells.py`), and joins them into regions (`regions.py`).
`drawing.py` shows the labels.
"""
