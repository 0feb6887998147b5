import contextlib

import pytest


@pytest.fixture(autouse=True)
def _say_which_cuda_in_the_id(cupy):
    pass


@pytest.fixture
def traffic(cupy):
    """`with traffic() as seen:` counts the block's uploads, downloads and syncs."""
    if cupy.__version__ != "stand-in":
        pytest.skip("Only the stand-in counts copies and syncs.")

    @contextlib.contextmanager
    def count():
        seen, before = {}, cupy._array.traffic.copy()
        yield seen
        seen.update(cupy._array.traffic - before)

    return count
