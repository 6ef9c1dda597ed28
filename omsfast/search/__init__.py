"""Exact nearest neighbours under OMS, and what refines their order. It knows of no index.

The microkernel of `omsfast.matching` only nominates items. Every hit is scored exactly, so results
depend neither on the threads nor on what was pruned. Read in this order:

1. `top_k.py`: one search in progress. `collectors.py` turns the microkernel's flags into hits,
   and `heap.py` keeps the best. `full_scan.py` is `omsfast.knn`.
2. `tree.py` arranges a collection in leaves, `bounds.py` says how near each can be to a query,
   `seeding.py` gives that query its first limit, and `pruning.py` skips what lies beyond.
   `tree_search.py` is `omsfast.NearestNeighbors`.
3. `subset.py` restricts a scan or a tree to some of its items.
4. `reranking.py` orders a shortlist by its graph of neighbours, which `diffusion.py` builds and
   walks. `feedback.py` orders one by a user's examples.
5. `voting.py` turns neighbours into a class.
"""
