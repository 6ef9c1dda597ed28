import pytest

from omsfast.matching.kernels import matrix
from omsfast.search import top_k


@pytest.fixture(params=["microkernel", "pair by pair"])
def either_route(request, monkeypatch):
    """Size chooses the route, and a test's inputs are small. This sends them down each in turn."""
    cost = -1e9 if request.param == "microkernel" else 1e9
    monkeypatch.setattr(matrix, "_START_COST", cost)
    monkeypatch.setattr(top_k, "FEW_PAIRS", cost)
