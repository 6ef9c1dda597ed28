"""The index: a folder of immutable HDF5 segments, and a manifest that is replaced last.

`Writer` is the only thing that changes the folder. A `Snapshot` reads one commit of it.
"""
