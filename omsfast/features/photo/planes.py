"""What the descriptors of one photo share, computed once."""

import numpy as np

from omsfast.images.picture import Picture
from omsfast.runtime.jit import kernel
from omsfast.runtime.memory import Array, frozen
from omsfast.segmentation.grey import prewitt

DIRECTIONS = 16

_FAINTEST_COLOUR = 2  # levels; compression leaves this much in a grey scan
_BORDERS = np.pi * (np.arange(DIRECTIONS) + 0.5) / DIRECTIONS
_BORDER_SINES, _BORDER_COSINES = np.array([np.sin(_BORDERS), np.cos(_BORDERS)], np.float32)


class Planes:
    """Of a picture in bytes. Values run from 0 to 255.

    Attributes:
        grey, half_grey: float32, at full size and at half of it.
        inside, half_inside: Bytes, 1 where a pixel counts.
        half_gradients: Prewitt's, of `half_grey`.
        rgb: The samples, or None for a grey picture, however it was saved.
        opponents: (2, ...) at half size: red against green, and yellow against blue.
        masked: Whether any pixel does not count.
        region: Where the shape descriptors keep the region that they found.
    """

    def __init__(self, picture: Picture) -> None:
        self.grey = np.rint(picture.luma(np.empty(picture.shape, np.float32)))
        self.half_grey = halved(self.grey)
        self.half_gradients = prewitt(self.half_grey)
        self.masked = picture.inside is not None
        if picture.inside is None:
            self.inside = np.ones(self.grey.shape, np.uint8)
            self.half_inside = np.ones(self.half_grey.shape, np.uint8)
        else:
            self.inside = picture.inside.astype(np.uint8)
            self.half_inside = (halved(self.inside) > 0).astype(np.uint8)
        self.opponents = np.zeros((2, *self.half_grey.shape), np.float32)
        self.rgb: Array | None = None
        self.region: Array | None = None
        if picture.samples.ndim == 3:
            rgb = frozen(picture.filled().samples, np.uint8)
            _opponents(rgb.reshape(len(rgb), -1), self.opponents)
            if max(self.opponents.max(), -self.opponents.min()) > _FAINTEST_COLOUR:
                self.rgb = rgb


def halved(plane: Array) -> Array:
    """The mean of each square of four pixels."""
    half = np.empty((plane.shape[0] // 2, plane.shape[1] // 2), np.float32)
    _halve(frozen(plane), half)
    return half


def counts(codes: Array, inside: Array, bins: int) -> Array:
    """How often each byte occurs where `inside` is 1."""
    tallies = np.zeros((4, 256), np.int32)
    _tally(frozen(codes, np.uint8).reshape(-1), frozen(inside, np.uint8).reshape(-1), tallies)
    return tallies.sum(0)[:bins]


def shares(codes: Array, inside: Array, bins: int) -> Array:
    found = counts(codes, inside, bins)
    return found / max(found.sum(), 1)


def neighbours(plane: Array, down: int, across: int) -> tuple[Array, Array]:
    """Two views of a plane; each pixel of the second lies so far from that of the first."""
    height, width = plane.shape
    left, right = max(0, -across), width - max(0, across)
    return plane[: height - down, left:right], plane[down:, left + across : right + across]


def direction_shares(gradients: Array, inside: Array, threshold: float) -> Array:
    """The share of pixels whose gradient points each of 16 ways, up to a half turn.

    Bin 0 is centred on the horizontal. A last bin holds those no longer than `threshold`.
    """
    codes = np.empty(inside.size, np.uint8)
    _directions(gradients[0].reshape(-1), gradients[1].reshape(-1), np.float32(threshold), codes)
    return shares(codes, inside, DIRECTIONS + 1)


@kernel
def _halve(plane: Array, half: Array) -> None:
    for y in range(len(half)):
        above, below, row = plane[2 * y], plane[2 * y + 1], half[y]
        for x in range(len(row)):
            total = above[2 * x] + above[2 * x + 1] + below[2 * x] + below[2 * x + 1]
            row[x] = total * np.float32(0.25)


@kernel
def _opponents(rows: Array, opponents: Array) -> None:
    for y in range(opponents.shape[1]):
        above, below = rows[2 * y], rows[2 * y + 1]
        red_green, yellow_blue = opponents[0, y], opponents[1, y]
        for x in range(len(red_green)):
            at = 6 * x
            red = np.float32(above[at] + above[at + 3] + below[at] + below[at + 3])
            green = np.float32(above[at + 1] + above[at + 4] + below[at + 1] + below[at + 4])
            blue = np.float32(above[at + 2] + above[at + 5] + below[at + 2] + below[at + 5])
            red_green[x] = (red - green) * np.float32(0.25)
            yellow_blue[x] = (red + green - blue - blue) * np.float32(0.125)


@kernel
def _tally(codes: Array, inside: Array, tallies: Array) -> None:
    # Neighbours often share a code. With four tallies, they do not wait for each other.
    whole = len(codes) // 4
    for group in range(whole):
        for lane in range(4):
            tallies[lane, codes[4 * group + lane]] += inside[4 * group + lane]
    for at in range(4 * whole, len(codes)):
        tallies[0, codes[at]] += inside[at]


@kernel
def _directions(across: Array, up: Array, threshold: np.float32, codes: Array) -> None:
    for at in range(len(codes)):
        x, y = across[at] if up[at] >= 0 else -across[at], abs(up[at])
        passed = np.int32(0)
        for border in range(DIRECTIONS):
            passed = np.int32(passed + (y * _BORDER_COSINES[border] > x * _BORDER_SINES[border]))
        codes[at] = passed % DIRECTIONS if x * x + y * y > threshold * threshold else DIRECTIONS
