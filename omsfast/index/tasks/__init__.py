"""Jobs on a whole index. Each module serves the command of its name, and can be read alone.

`thresholds.py` belongs to `classify.py`: it decides when an image is unknown.
"""
