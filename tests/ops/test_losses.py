"""The losses give PyTorch's values and gradients, and stay finite where logits are extreme."""

import numpy as np
import pytest
from asserts import assert_close, assert_same, host

import minigrad as mg

INF = np.inf
REDUCTIONS = ["mean", "sum", "none"]
binary = mg.binary_cross_entropy_with_logits


def compare(name, leaf, const, arrays, **options):
    """Run a loss here and in PyTorch. Each float array that is passed by position is a leaf."""
    torch = pytest.importorskip("torch")
    ours = [leaf(a) if a.dtype.kind == "f" else const(a) for a in arrays]
    theirs = [torch.tensor(a, requires_grad=a.dtype.kind == "f") for a in arrays]

    def converted(make):
        return {k: make(v) if isinstance(v, np.ndarray) else v for k, v in options.items()}

    got = getattr(mg, name)(*ours, **converted(const))
    expected = getattr(torch.nn.functional, name)(*theirs, **converted(torch.tensor))
    assert_close(got, expected.detach().numpy())
    seed = np.asarray(np.random.default_rng(1).normal(size=got.shape))
    got.backward(const(seed))
    expected.backward(torch.tensor(seed))
    for x, reference in zip(ours, theirs, strict=True):
        if x.requires_grad:
            assert_close(x.grad, reference.grad.numpy())


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("smoothing", [0.0, 0.2])
@pytest.mark.parametrize("weight", [None, np.array([0.5, 2.0, 0.0, 1.0])], ids=["even", "weighted"])
@pytest.mark.parametrize("shape", [(4,), (5, 4), (3, 4, 2, 2)], ids=str)
def test_cross_entropy_agrees_with_pytorch(shape, weight, smoothing, reduction, leaf, const):
    random = np.random.default_rng(0)
    logits = random.normal(size=shape)
    classes = random.integers(4, size=shape[:1] + shape[2:]) if shape[1:] else np.array(1)
    options = {"weight": weight, "reduction": reduction, "label_smoothing": smoothing}
    for scale in (1, 1000):
        for target in (classes, random.uniform(size=shape)):
            compare("cross_entropy", leaf, const, [scale * logits, target], **options)
    for ignored in (-100, 0) if shape[1:] else ():
        classes = np.where(classes < 0, 3, classes)
        classes.flat[1] = ignored
        compare("cross_entropy", leaf, const, [logits, classes], ignore_index=ignored, **options)


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("scale", [0, 1, 1000])
def test_the_other_losses_agree_with_pytorch(scale, reduction, leaf, const):
    random = np.random.default_rng(0)
    arrays = [scale * random.normal(size=(2, 3)), np.array([[0, 1, 0.3], [1, 0, 0.5]])]
    compare("mse_loss", leaf, const, arrays, reduction=reduction)
    weights = {"weight": np.array([[2.0], [0.5]]), "pos_weight": np.array([3.0, 0.0, 1.0])}
    for options in ({}, weights):
        compare(binary.__name__, leaf, const, arrays, reduction=reduction, **options)


@pytest.mark.parametrize("target", [[0], [[1.0, 0, 0]]], ids=["class", "probabilities"])
def test_a_masked_class_is_as_good_as_absent(target, leaf):
    x = leaf([[0, -INF, 0]])
    loss = mg.cross_entropy(x, target)
    loss.backward()
    assert_close(loss, np.log(2))
    assert_close(x.grad, [[-0.5, 0, 0.5]])


@pytest.mark.parametrize("weight", [None, [1, 1]])
def test_a_fully_masked_sample_costs_inf_unless_it_is_ignored(weight, leaf):
    x = leaf([[-INF, -INF], [-INF, -INF], [1000, -1000]])
    losses = mg.cross_entropy(x, [-100, 1, 1], weight, reduction="none")
    losses.sum().backward()
    assert_same(losses, [0, INF, 2000])
    assert_same(x.grad, [[0, 0], [0, -1], [1, -1]])


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_the_mean_of_no_samples_is_nan_and_moves_nothing(smoothing, leaf):
    x = leaf([[1, 2]])
    loss = mg.cross_entropy(x, [-100], label_smoothing=smoothing)
    loss.backward()
    assert np.isnan(loss.item())
    assert_same(x.grad, [[0, 0]])


def test_infinite_binary_logits_have_finite_gradients(leaf):
    x = leaf([-INF, INF, -INF, INF])
    losses = binary(x, [0, 1, 1, 0], reduction="none")
    losses.sum().backward()
    assert_same(losses, [0, 0, INF, INF])
    assert_same(x.grad, [0, 0, -1, 1])


@pytest.mark.parametrize("smoothing", [0, 0.1])
@pytest.mark.parametrize("wrong", [3, -1])
def test_a_class_out_of_range_is_refused_on_the_host_and_is_nan_on_a_gpu(
    wrong, smoothing, leaf, const, device
):
    x = leaf(np.zeros((2, 3)))
    for target in ([0, wrong], np.array([0, wrong]), mg.tensor([0, wrong])):
        with pytest.raises(IndexError, match=f"target {wrong} is out of range"):
            mg.cross_entropy(x, target, label_smoothing=smoothing)
    if device == "cuda":
        loss = mg.cross_entropy(x, const([0, wrong]), label_smoothing=smoothing)
        loss.backward()
        assert np.isnan(loss.item()) and np.isnan(host(x.grad)[1]).any()


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_targets_and_weights_do_not_widen_the_loss(dtype, leaf, const):
    x, labels = leaf(np.ones((2, 2)), dtype), const([[0, 1], [1, 0]])
    for loss in [
        mg.cross_entropy(x, const([0, 1], np.uint8)),
        mg.cross_entropy(x, [0, 1], [1.0, 2.0], label_smoothing=np.float64(0.1)),
        mg.cross_entropy(x, [[0.5, 0.5], [1, 0]]),
        binary(x, labels, [1.0, 2.0], pos_weight=np.float64(2)),
        binary(x, labels > 0),
        mg.mse_loss(x, labels),
    ]:
        assert loss.dtype == dtype
        assert np.isfinite(host(mg.grad(loss, x)[0])).all()


def test_ignoring_and_weighting_have_second_derivatives(leaf):
    x = leaf(np.random.default_rng(0).normal(size=(3, 2)))
    assert mg.gradgradcheck(lambda x: mg.cross_entropy(x, [1, -100, 0]), [x])
    assert mg.gradgradcheck(
        lambda x, w: mg.cross_entropy(x, [1, -100, 0], w, label_smoothing=0.1), [x, leaf([1, 2])]
    )


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_a_program_reads_its_targets_at_each_run(smoothing, leaf, const):
    def step(x, target):
        loss = mg.cross_entropy(x, target, label_smoothing=smoothing)
        return loss, mg.grad(loss, x)[0]

    x = leaf([[1, 2, 3], [0, -1, 4]])
    program = mg.capture(step, x, const([0, 0]))
    for got, expected in zip(program(x, const([-100, 2])), step(x, const([-100, 2])), strict=True):
        assert_close(got, expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: mg.cross_entropy(x, [0.0, 1.0]), "astype"),
        (lambda x: mg.cross_entropy(x, [[0], [1]]), r"classes of shape \(2,\)"),
        (lambda x: mg.cross_entropy(x[0, 0], 0), "axis of classes"),
        (lambda x: mg.cross_entropy(x, [0, 1], [1, 2]), "each of 3 classes"),
        (lambda x: mg.cross_entropy(x, [0, 1], label_smoothing=2), "between 0 and 1"),
        (lambda x: mg.cross_entropy(x, [0, 1], reduction="avg"), "reduction must be"),
        (lambda x: mg.mse_loss(x[:, :1], [0, 1]), "wrong pairs"),
        (lambda x: binary(x[:, :1], [0, 1]), "wrong pairs"),
        (lambda x: binary(x[:, :1], 1, pos_weight=[1, 2]), "does not broadcast"),
    ],
)
def test_bad_arguments_are_refused(call, message, leaf):
    with pytest.raises(ValueError, match=message):
        call(leaf(np.zeros((2, 3))))
