"""Tell from their pixels which pictures are copies of each other. Nothing here knows of indexes.

Read `planes` (a picture as it is compared), `alignment` (how one may lie on another) and `proof`
(whether they then agree). `fingerprint` gives each picture small keys that nominate pairs for the
proof, and `grouping` puts the two together for a whole collection.
"""
