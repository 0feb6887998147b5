import numpy as np
import pytest
from asserts import assert_close, assert_same

import minigrad as mg
from minigrad.nn.utils import clip_grad_norm_, clip_grad_value_


@pytest.mark.parametrize("norm_type", [1, 2, "inf"])
@pytest.mark.parametrize("max_norm", [0.5, 100])
def test_clipping_by_norm_matches_pytorch(max_norm, norm_type, leaf, const):
    torch = pytest.importorskip("torch")
    grads = [np.array([[3.0, -4.0]]), np.array(2.0)]
    ours, theirs = [leaf(g) for g in grads], [torch.tensor(g) for g in grads]
    for mine, other, grad in zip(ours, theirs, grads, strict=True):
        mine.grad, other.grad = const(grad), torch.tensor(grad)
    expected = torch.nn.utils.clip_grad_norm_(theirs, max_norm, norm_type)
    assert_close(clip_grad_norm_([*ours, leaf(1.0)], max_norm, norm_type), expected.numpy())
    for mine, other in zip(ours, theirs, strict=True):
        assert_close(mine.grad, other.grad.numpy())


def test_repeated_sparse_rows_are_added_before_they_are_clipped(leaf):
    table = leaf(np.zeros((3, 1)))
    mg.embedding(table, [2, 2, 2, 0, 0, 0, 0], sparse=True).sum().backward()
    assert clip_grad_norm_(table, 10).item() == 5
    mg.embedding(table, [2], sparse=True).sum().backward()
    clip_grad_value_(table, 3.5)
    assert isinstance(table.grad, mg.SparseRows)
    assert_same(table.grad, [[3.5], [0], [3.5]])


def test_gradients_whose_squares_overflow_keep_their_direction(leaf):
    w = leaf([0, 0], np.float32)
    w.grad = [3e30, -4e30]
    clip_grad_norm_(w, 1)
    assert_close(w.grad, [0.6, -0.8], rtol=1e-6)


def test_bad_limits_and_a_nan_norm_are_refused(leaf):
    w = leaf([0.0, 0.0])
    w.grad = [np.nan, 1]
    with pytest.raises(RuntimeError, match="nan"):
        clip_grad_norm_(w, 1, error_if_nonfinite=True)
    for clip in (clip_grad_norm_, clip_grad_value_):
        with pytest.raises(ValueError, match="at least 0"):
            clip(w, -1)
    assert_same(w.grad, [np.nan, 1])
