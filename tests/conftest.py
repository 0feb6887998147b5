import importlib.util
import os
import sys
from pathlib import Path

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


def has_gpu():
    if importlib.util.find_spec("cupy") is None:
        return False
    import cupy

    return cupy.__version__ != "stand-in" and cupy.is_available()


def use_stand_in():
    """Make `import cupy` find the stand-in, here and in every process that a test starts."""
    folder = str(Path(__file__).parent / "stand_in")
    for name in [name for name in sys.modules if name.split(".")[0] in ("cupy", "cupyx")]:
        del sys.modules[name]
    sys.path.insert(0, folder)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, os.getenv("PYTHONPATH")]))


HAS_GPU = has_gpu()
if not HAS_GPU:
    use_stand_in()
CUDA = pytest.param("cuda", id="gpu" if HAS_GPU else "stand_in")


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="fail unless 'cuda' is a real GPU")


def pytest_configure(config):
    if config.getoption("--gpu") and not HAS_GPU:
        raise pytest.UsageError("--gpu needs CuPy and a GPU that it can find. See docs/gpu.md.")


def pytest_report_header():
    if not HAS_GPU:
        return "cuda: no GPU, so the stand-in for CuPy"
    import cupy

    card = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    return f"cuda: {card}, CuPy {cupy.__version__}"


@pytest.fixture(params=[CUDA])
def cupy():
    """CuPy if there is a GPU, or else the stand-in."""
    return importlib.import_module("cupy")


@pytest.fixture(params=["cpu", CUDA])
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
