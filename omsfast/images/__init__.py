"""Find image files, and turn files, arrays and PIL images into pictures.

Read in this order:

- `picture`: decoded pixels, and which of them count. `fill` invents the others, and `levels` says
  which samples are black and white.
- `pages`: what a decoder offers before it decodes: pages, each at one or more resolutions.
- `sources`: what users may pass as an image, or as many.
- `reading`: open any source, and read as little of it as a job needs. `shrinking` does the rest.
- `formats/`: one decoder for each family of files.
- `masks`: which pixels a mask image selects.
- `find`, `checksums` and `revisions`: which files there are, and whether an index must read them.
- `grey`: edges and clusters of grey levels.
"""
