"""The index: a folder of immutable HDF5 files, and a manifest that is replaced last.

`index.py` is its public face, and only hands work on. Read the rest in this order:

1. `settings.py` and `presets.py`: what an index is made with.
2. `storage/`: its files, and how a commit is read and written.
3. `ingest/`: everything that adds rows or changes them. `normaliser.py` says when to refit.
4. `searcher.py` answers a search. `restriction.py` chooses the rows, `scope.py` the files that hold
   them, `finder.py` ranks them, and `refining.py` re-ranks.
5. `tasks/`: jobs on a whole index, such as clustering and exporting.

`arguments.py` checks what users hand to any of these.
"""
