"""K-means under the OMS distance. From the top down:

1. `kmeans.py` checks the settings, and tries each start from `seeding.py`.
2. `lloyd.py` iterates from one start: it moves the centres, and has a partition follow them.
3. `partition.py` holds each item's centre and turn; `dask_partition.py` does so on Dask's workers.
4. For the `centres.py` of one iteration, `assignment.py` finds each item's nearest, and
   `alignment.py` its turn.

`hierarchy.py` chooses the number of clusters where nobody gives one.
"""
