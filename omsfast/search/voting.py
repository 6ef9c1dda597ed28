"""Let an item's nearest neighbours vote on its class."""

import numpy as np

from omsfast.runtime.memory import Array


def vote_shares(distances: Array, classes: Array, class_count: int, power: float) -> Array:
    """(items, class_count): each class's share of votes that weigh 1 / distance ** `power`.

    `distances` and `classes` are (items, neighbours), nearest first. Unless `power` is 0,
    neighbours at distance 0, if there are any, vote alone.
    """
    nearest = distances[:, :1]
    # In units of the nearest one's vote, which cannot overflow.
    votes = np.divide(nearest, distances, np.ones(distances.shape), where=distances > nearest)
    shares = np.zeros((len(classes), class_count))
    np.add.at(shares, (np.arange(len(classes))[:, None], classes), votes**power)
    return shares / shares.sum(1, keepdims=True)
