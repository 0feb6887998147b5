import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import minigrad as mg

pytest_plugins = ["browser"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(params=["cpu"])
def device(request):
    return request.param


@pytest.fixture
def const(device):
    """Makes a tensor that needs no gradient, on the device under test."""
    return lambda data, dtype=None: mg.tensor(data, dtype=dtype, device=device)


@pytest.fixture
def leaf(device):
    """Makes a leaf that needs a gradient, float64 by default, on the device under test."""
    return lambda data, dtype=np.float64: mg.tensor(data, True, dtype, device)
