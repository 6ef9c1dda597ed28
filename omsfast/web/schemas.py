"""What the server takes and gives, with the bounds on every input. OpenAPI is made from these."""

from dataclasses import dataclass
from typing import Annotated, Any, Self, cast

from fastapi import Body, Path, Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from omsfast.embedding.base import SearchOptions
from omsfast.index.searcher import Hit
from omsfast.index.storage.rows import Item

MOST_JSON_BYTES = 4_000_000
MOST_CLUSTERS = 64
BOX = r"^([0-9]{1,9},){3}[0-9]{1,9}$"

_MOST_KEYS = 256
_MOST_HITS = 1000


def _not_a_form(upload: bytes) -> bytes:
    if upload.startswith(b"--"):
        raise ValueError("send the file's bytes, not a form: curl --data-binary @FILE")
    return upload


Id = Annotated[int, Field(ge=0, lt=2**63)]
PathId = Annotated[Id, Path(description="An item's id.")]
Upload = Annotated[
    bytes,
    AfterValidator(_not_a_form),
    Body(media_type="application/octet-stream", description="An image file's bytes, not a form."),
]
Features = Annotated[
    list[Any] | Annotated[dict[str, Any], Field(max_length=_MOST_KEYS)],
    Field(
        description="One image's raw features: nested arrays of numbers, or for a photo index "
        "an object of them by descriptor, with nulls for a descriptor that is missing."
    ),
]


class _Input(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _JsonBody(_Input):
    @model_validator(mode="before")
    @classmethod
    def _worth_checking(cls, body: Any) -> Any:
        if isinstance(body, bytes):
            raise ValueError("send it with Content-Type: application/json")
        if isinstance(body, dict) and len(body) > _MOST_KEYS:  # each would be an error of its own
            raise ValueError("too many keys")
        return body


class Matching(_Input):
    """As in `omsfast.cdist`."""

    # Each new set of turns compiles a kernel that is never freed, so there must be few.
    substeps: int | None = Field(
        None, ge=1, le=4, description="Angles per orientation step; by default the index's."
    )
    mirror: bool = Field(False, description="Also try flipping left to right.")
    max_angle: float | None = Field(
        None, ge=0, description="Allow only turns within these degrees."
    )
    scale_shifts: int = Field(0, ge=0, description="Also match zooms of up to this many scales.")

    def options(self) -> SearchOptions:
        chosen = self.model_dump(include=set(SearchOptions.__annotations__), exclude_defaults=True)
        return cast(SearchOptions, chosen)


class Search(Matching):
    k: int | None = Field(
        None,
        ge=1,
        le=_MOST_HITS,
        description=f"The most hits: 10 by default, or {_MOST_HITS} with `within`.",
    )
    rerank: bool | None = Field(
        None, description="Refine the order by the hits' own neighbours; by default as the preset."
    )
    labels: list[str] = Field([], max_length=_MOST_KEYS, description="Only items with these.")
    under: list[str] = Field([], max_length=16, description="Only the files in these folders.")
    ids: list[Id] = Field([], fail_fast=True, description="Only these items.")
    within: float | None = Field(None, ge=0, description="Only items at this distance or less.")
    per_image: bool = Field(False, description="Only the nearest tile of each file.")
    like: list[Id] = Field([], max_length=32, description="Items that hits should resemble.")
    unlike: list[Id] = Field([], max_length=32, description="Items that hits should differ from.")

    def arguments(self) -> dict[str, Any]:
        """Those of `Index.search_features`."""
        bounded = {} if self.within is None else {"k": _MOST_HITS}
        return bounded | self.model_dump(include=set(Search.model_fields), exclude_defaults=True)


class Region(_Input):
    page: int = Field(0, ge=0, le=999, description="The page or frame to use.")
    box: str | None = Field(None, pattern=BOX, description="Use only x,y,width,height.")

    def area(self) -> tuple[int, ...] | None:
        return tuple(map(int, self.box.split(","))) if self.box else None


class ImageSearch(Region, Search):
    pass


class Clustering(_Input):
    k: int = Field(8, ge=1, le=MOST_CLUSTERS, description="The number of clusters.")
    members: int = Field(12, ge=1, le=48, description="How many typical members to list of each.")


class Described(_JsonBody):
    features: Features


class FeatureSearch(Described):
    ids: list[Id] | None = Field(
        None, fail_fast=True, description="Only these items, where a URL has no room for them."
    )


class Selection(_JsonBody):
    """Items by id, or any images by their features."""

    ids: list[Id] | None = Field(None, min_length=1, max_length=500, fail_fast=True)
    features: list[Features] | None = Field(None, min_length=1, max_length=500, fail_fast=True)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.ids is None) == (self.features is None):
            raise ValueError("give either ids or features")
        return self


class Pairs(_JsonBody):
    first: Selection
    second: Selection


MatchingQuery = Annotated[Matching, Query()]
SearchQuery = Annotated[Search, Query()]
RegionQuery = Annotated[Region, Query()]
ImageSearchQuery = Annotated[ImageSearch, Query()]
ClusteringQuery = Annotated[Clustering, Query()]


class Info(BaseModel):
    count: int
    settings: dict[str, Any]
    max_upload_bytes: int
    max_pixels: int


class Hits(BaseModel):
    hits: list[Hit] = Field(description="Best first: by distance and id, unless re-ranked.")


class Distances(BaseModel):
    distances: list[list[float | None]] = Field(description="A row for each of `first`.")


@dataclass(frozen=True)
class Member(Item):
    """`distance` is to the cluster's centre."""

    distance: float


class Cluster(BaseModel):
    number: int
    size: int
    members: list[Member]


class Clusters(BaseModel):
    clusters: list[Cluster]


class Problem(BaseModel):
    detail: str = Field(description="The cause.")
