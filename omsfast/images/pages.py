"""What a decoder offers: pages, each stored at one or more resolutions, decoded on request."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

from omsfast.errors import InputError
from omsfast.images.picture import Box, Picture, SizeCheck

MOST_PAGES = 1_000_000

# Whoever made a pyramid may have shrunk it crudely. Halving it once more hides that.
_AMPLE = 2


class Decoding(NamedTuple):
    """What the caller asks of a decoder."""

    check: SizeCheck
    grey_from: int | None = None  # a JPEG file this long may come in grey, which is quicker
    draft_side: float | None = None  # also offer a JPEG's reduced copies that are this long
    palette_values: bool = False  # give a palette's indices in place of its colours
    most_headers: int = MOST_PAGES  # that may be parsed to find one page


class Resolution(NamedTuple):
    """One stored copy of a page."""

    shape: tuple[int, int]  # upright
    read: Callable[[Box], Picture]
    decoded: Picture | None = None  # all of it, if its format cannot be read in parts


@dataclass(slots=True)
class Page:
    resolutions: list[Resolution]  # the full one, and then ever coarser ones

    @classmethod
    def of(cls, picture: Picture) -> Self:
        return cls([Resolution(picture.shape, picture.crop, picture)])

    @property
    def shape(self) -> tuple[int, int]:
        return self.resolutions[0].shape

    def coarsest_for(self, side: float) -> Resolution:
        """The copy to read if the whole page is to become `side` pixels long."""
        full, *reduced = self.resolutions
        if not reduced:
            return full
        enough = [each for each in reduced if max(each.shape) >= side]
        ample = [each for each in enough if max(each.shape) >= _AMPLE * side]
        if ample:
            return ample[-1]
        return enough[0] if enough else full


@dataclass(slots=True)
class Pages:
    count: int
    open_page: Callable[[int], Page]
    lossy: bool = False
    lost: str | None = None  # why pages beyond `count` cannot be reached, if there were any

    @classmethod
    def of(cls, picture: Picture, lossy: bool = False) -> Self:
        return cls(1, lambda _: Page.of(picture), lossy)

    def at(self, number: int) -> Page:
        if not 0 <= number < self.count:
            missing = f"it has no page {number}: its pages are 0 to {self.count - 1}"
            raise InputError(self.lost or missing)
        with decoder_errors():
            return self.open_page(number)

    def require_one(self) -> None:
        if self.lost or self.count > 1:
            raise InputError(self.lost or f"it has {self.count} pages; pass one of them")


class decoder_errors:
    """Decoders raise almost anything on a damaged file. Callers get an `InputError`.

    It is a class, as `contextlib.suppress` is, because every file passes through it several times.
    """

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if not isinstance(error, Exception) or isinstance(error, InputError | MemoryError):
            return
        if isinstance(error, OSError) and error.strerror:
            raise InputError(error.strerror.lower()) from error
        raise InputError(f"damaged or unsupported: {error}") from error
