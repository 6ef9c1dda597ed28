"""Everything that puts rows into an index, or changes them.

`sync` brings an index up to date with files. It goes through these modules in order:

- `job`: what a run is asked to do, and its report.
- `listing`: the files on the disk. `masks` and `labels` give each its own.
- `survey`: which of them the index holds, and whose content has changed.
- `renames`: which new files are indexed ones under another path.
- `revision`: the changes to rows that need no picture, with `vanished` for deleted files.
- `describing`: reads what is left, and commits it.

A run keeps a few numbers for each file, and goes through the index a segment at a time.

Beside it, `targets` finds the rows that a user names, `attach` gives rows vectors, `merge` joins
two indexes, and `convert` describes one afresh under other settings.
"""
