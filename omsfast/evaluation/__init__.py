"""Score methods side by side on labelled images, by the protocols of the field.

`evaluate.py` runs these steps, so read it first:

1. `collection.py` lists the items, and `splits.py` divides them for training and testing.
2. `catalogue.py` chooses the methods (`methods.py`). `trial.py` gives each its records of the
   items, by `describing.py`; also of queries that `perturbations.py` has changed.
3. `retrieval.py` or `classification.py` scores them, as the tables of `results.py`. The measures
   of a ranking are in `scores.py`.

`oms_paper.py` and `fusion_paper.py` set up two papers' experiments from the same parts.
`textures.py` and `rotated.py` draw and cut test sets.
"""
