"""An index on disk: immutable files, and a manifest that names them and is replaced last.

Read in this order:

- `rows`: what is stored about each row, as columns.
- `manifest` and `entries`: one commit, and what it says of each file.
- `snapshot`: reads one commit. `writer` is the only thing that changes the `folder`.
- `hdf5` and `column_file`: how a segment of rows is written, and how parts of it are read.
- `paths`: when two paths name one file, and where files lie after the index has moved.
- `lookup`: finds the segments that hold a path or a checksum, without reading the others.
- `layout_file` and `layouts`: rows arranged for searching, and when a writer makes those files.
- `cache`: what searches keep in memory.
"""
