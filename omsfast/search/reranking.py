"""Re-rank a query's nearest items by the graph of neighbours among them.

Views of one surface form a chain: each is near the next, although the ends are far apart.
Activation spreads from the query along such chains, and draws their members up the ranking.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from omsfast.runtime.memory import Array
from omsfast.search.diffusion import LEAST_NODES, diffuse


@dataclass(frozen=True)
class Reranker:
    """It works on any method's distances, as long as they are symmetric and on one scale.

    Attributes:
        shortlist: How many of the nearest items take part. The rest keep their places.
        pull: An item's distance is divided by this power of (1 + its activation).
        unit: The share of the mean activation that counts as 1 there.
        centrality: The power of its links' weight by which an item's activation is multiplied.
    """

    shortlist: int = 256
    pull: float = 2
    unit: float = 0.003
    centrality: float = 0

    def pulled(self, distances: Array, among: Callable[[Array], Array]) -> Array:
        """Lesser distances, whose stable order is the new ranking. The nearest item stays first.

        They are float64. Rounding them to float32 keeps their order only if copies are 0 apart.

        Args:
            distances: From one query to the items. An item at infinity takes no part.
            among: Gives the square matrix of distances between the items at some positions.
        """
        pulled = np.array(distances, float)
        shortlist = self._shortlist(pulled)
        if 1 + len(shortlist) < LEAST_NODES:
            return pulled
        graph = np.empty((1 + len(shortlist),) * 2, np.float32)
        graph[1:, 1:] = among(shortlist)
        graph[0, 1:] = graph[1:, 0] = near = pulled[shortlist]
        # Copies need not be 0 apart, as with negated similarities.
        floor = min(graph.diagonal()[1:].min(), near[0])
        np.fill_diagonal(graph, np.inf)

        activation, degrees = diffuse(graph)
        activation = (activation * degrees**self.centrality)[1:]
        kept = (1 + activation / (self.unit * activation.mean() + 1e-300)) ** -self.pull
        gaps = (near - floor) * kept
        # The plain distance is the better judge of the nearest item.
        gaps[0] = min(gaps[0], 0.999 * gaps[1:].min())
        pulled[shortlist] = floor + gaps
        return pulled

    def _shortlist(self, distances: Array) -> Array:
        """Positions, nearest first, and the earlier of equals."""
        near = np.isfinite(distances)
        if len(distances) > self.shortlist:
            near &= distances <= np.partition(distances, self.shortlist)[self.shortlist]
        positions = np.flatnonzero(near)
        return positions[np.argsort(distances[positions], kind="stable")[: self.shortlist]]


# A theme of photos is a loose cloud rather than a chain, so its middle counts and the pull is
# gentle. Their distance also costs a hundred times more, so the shortlist is shorter.
PHOTO_RERANKER = Reranker(shortlist=160, pull=0.5, unit=0.3, centrality=0.25)
