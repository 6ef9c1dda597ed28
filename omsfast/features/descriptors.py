"""The descriptors that omsfast can take of an image, and how each is compared."""

from typing import Literal, NamedTuple

# Rings under OMS; the Jeffrey divergence; Euclidean on z-scores; Euclidean on unit vectors.
Metric = Literal["oms", "jeffrey", "euclidean", "cosine"]

GABOR = "gabor"


class Descriptor(NamedTuple):
    metric: Metric
    size: int
    weight: float  # in the photo preset


# Each is computed by the function of its name in `omsfast.features.photo`, for its `Outputs`.
PHOTO_DESCRIPTORS = {
    "colour": Descriptor("jeffrey", 192, 1.5),
    "correlogram": Descriptor("jeffrey", 72, 3),
    "colour_edges": Descriptor("jeffrey", 125, 2),
    "layout": Descriptor("euclidean", 24, 0.75),
    "lbp": Descriptor("jeffrey", 118, 2.5),
    "cooccurrence": Descriptor("euclidean", 10, 0),
    "tamura": Descriptor("euclidean", 3, 0),
    "edges": Descriptor("jeffrey", 17, 0),
    "moments": Descriptor("euclidean", 7, 0),
    "outline": Descriptor("euclidean", 15, 0),
}
PHOTO_WEIGHTS = {GABOR: 2.0} | {name: each.weight for name, each in PHOTO_DESCRIPTORS.items()}
