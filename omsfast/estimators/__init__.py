"""The public classes, in scikit-learn's conventions.

Each inherits its parameters and its work from an algorithm that knows nothing of scikit-learn,
which takes most of a second to import. The index and the commands use those algorithms directly.
Read `base.py` first; each other file holds the estimators that it is named after.
"""
