import pytest

from omsfast.matching import filling, search


@pytest.fixture(params=["tile", "pair by pair"])
def either_route(request, monkeypatch):
    """Size chooses the route, and a test's inputs are small. This sends them down each in turn."""
    cost = -1e9 if request.param == "tile" else 1e9
    monkeypatch.setattr(filling, "_START_COST", cost)
    monkeypatch.setattr(search, "_FEW_PAIRS", cost)
