"""Learned rings: a small network on the Gabor responses, which OMS compares like any other rings.

`network.py` holds the weights, and needs no Numba. `points.py` chooses where to look. At each
point, `pooling.py` runs the first layers on the responses and averages the outcome. `rings.py`
runs the last layers on those averages, and appends the rings of `colour.py`. Every layer is a
convolution along the orientations (`convolution.py`), so a turn of the image shifts the rings.
The weights are made by the `training` folder of the repository.
"""

from omsfast.features.surface.network import Network as Network
