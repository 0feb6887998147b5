"""Each layer is built from minigrad's `nn` and from PyTorch's, and must do as PyTorch's does."""

import inspect
import pickle
import tracemalloc

import numpy as np
import pytest
from asserts import assert_close, assert_same

import minigrad as mg
from minigrad import nn
from minigrad.nested import leaves
from minigrad.nn import functional as F

IMAGES, SEQUENCES, TOKENS = (2, 4, 6, 5), (2, 4, 7), (3, 2, 4)
LATER = np.triu(np.ones((3, 3), bool), 1)
PADDING = np.array([[False, False, True], [False, False, False]])
BIASES = np.linspace(-1, 1, 36).reshape(4, 3, 3)


class Case:
    """`inputs` are the shapes of the call's arguments, and `options` its keywords."""

    def __init__(self, layer, *inputs, **options):
        self.layer, self.inputs, self.options = layer, inputs, options

    def build(self, nn):
        return eval(self.layer, {**vars(nn), "F": nn.functional})

    def arrays(self, dtype=float):
        random = np.random.default_rng(0)
        shapes = [
            shape for each in self.inputs for shape in (each if type(each) is list else [each])
        ]
        return [random.normal(size=shape).astype(dtype) for shape in shapes]

    def call(self, layer, xs, const):
        rest = iter(xs)
        args = [(next(rest), next(rest)) if type(e) is list else next(rest) for e in self.inputs]
        args *= 3 if "Multihead" in self.layer and len(args) == 1 else 1
        options = {k: const(v) if type(v) is np.ndarray else v for k, v in self.options.items()}
        results = layer(*args, **options)
        return [each for each in leaves(results) if each is not None]

    def __repr__(self):
        return " ".join([self.layer, *self.options])


ATTEND = "F.scaled_dot_product_attention"
CASES = [
    Case("Conv2d(4, 6, (3, 2), (2, 1), (1, 2), (1, 2), 2)", IMAGES),
    Case("Conv2d(4, 4, (2, 3), padding='same', dilation=(3, 2), groups=4)", IMAGES[1:]),
    Case("Conv2d(4, 2, 2, padding='same', padding_mode='reflect', bias=False)", IMAGES),
    Case("Conv2d(4, 2, 3, padding=(1, 2), padding_mode='circular')", IMAGES),
    Case("Conv1d(4, 6, 3, 2, 1, 2, 2)", SEQUENCES),
    Case("Conv1d(4, 2, 4, padding='same')", SEQUENCES[1:]),
    Case("Conv1d(4, 2, 2, padding='valid', groups=2)", SEQUENCES),
    Case("Conv1d(4, 2, 3, padding=2, padding_mode='replicate')", SEQUENCES),
    Case("ConvTranspose2d(4, 6, (3, 2), (2, 3), (1, 0), (1, 2), 2)", IMAGES),
    Case("ConvTranspose2d(4, 2, 2, 1, 1, (2, 1), bias=False, dilation=3)", IMAGES[1:]),
    Case("ConvTranspose2d(4, 2, 3, 2, 1)", IMAGES, output_size=(2, 2, 12, 9)),
    Case("ConvTranspose1d(4, 2, 3, 2, 1, 1, 2, dilation=2)", SEQUENCES),
    Case("MaxPool2d(2, (2, 3), 1, (2, 1), True, True)", IMAGES),
    Case("MaxPool2d(4, ceil_mode=True)", IMAGES[1:]),
    Case("MaxPool1d(3, 2, 1, return_indices=True)", SEQUENCES[1:]),
    Case("MaxPool1d(2)", SEQUENCES),
    Case("AvgPool2d(2)", IMAGES),
    Case("AvgPool2d(3, 2, 1, count_include_pad=False)", IMAGES[1:]),
    Case("AvgPool2d((3, 2), 2, 1, ceil_mode=True)", IMAGES),
    Case("AvgPool2d(3, 2, 1, True, False)", IMAGES),
    Case("AvgPool2d(2, divisor_override=3)", IMAGES),
    Case("AvgPool1d(3, 2, 1)", SEQUENCES),
    Case("AdaptiveAvgPool2d(1)", IMAGES),
    Case("AdaptiveAvgPool2d((4, None))", IMAGES[1:]),
    Case("AdaptiveAvgPool2d((3, 7))", IMAGES),
    Case("AdaptiveAvgPool1d(3)", SEQUENCES),
    Case("RNNCell(4, 3, False, 'relu')", (2, 4), (2, 3)),
    Case("GRUCell(4, 3)", (4,), (3,)),
    Case("LSTMCell(4, 3)", (2, 4), [(2, 3), (2, 3)]),
    Case("LSTMCell(4, 3, bias=False)", (4,)),
    Case("RNN(4, 5)", TOKENS),
    Case("RNN(4, 5, 2, 'relu', False, True)", TOKENS, (2, 3, 5)),
    Case("GRU(4, 5, batch_first=True, bidirectional=True)", (3, 4), (2, 5)),
    Case("GRU(4, 5, 2, dropout=1.0)", TOKENS),
    Case("LSTM(4, 5)", (3, 4)),
    Case("LSTM(4, 5, 2, True, True, 0, True, 3)", TOKENS, [(4, 3, 3), (4, 3, 5)]),
    Case(ATTEND, (2, 3, 4), (2, 5, 4), (2, 5, 2), is_causal=True),
    Case(ATTEND, (3, 4), (3, 4), (3, 2), attn_mask=LATER, scale=2.0),  # the last query sees no key
    Case(ATTEND, (2, 3, 4), (1, 5, 4), (1, 5, 2), (3, 5)),
    Case(ATTEND, (2, 4, 3, 2), (2, 2, 3, 2), (2, 2, 3, 5), enable_gqa=True),
    Case("MultiheadAttention(4, 2)", TOKENS, attn_mask=LATER, key_padding_mask=PADDING),
    Case("MultiheadAttention(4, 2)", TOKENS, attn_mask=BIASES, average_attn_weights=False),
    Case("MultiheadAttention(4, 2)", (3, 4), attn_mask=LATER, is_causal=True, need_weights=False),
    Case("MultiheadAttention(4, 2, 1.0)", (3, 4), (5, 4), (5, 4)),
    Case("MultiheadAttention(4, 2, 0, False, kdim=3, vdim=5)", TOKENS, (6, 2, 3), (6, 2, 5)),
    Case(
        "MultiheadAttention(4, 2, 0, True, True, True, batch_first=True)",
        *[(2, 5, 4), (2, 3, 4), (2, 3, 4)],
        key_padding_mask=PADDING,
    ),
    Case("TransformerEncoderLayer(4, 2, 6, 0)", TOKENS, src_key_padding_mask=PADDING),
    Case(
        "TransformerEncoder(TransformerEncoderLayer(4, 2, 6, 0, 'gelu', 0.1, True, True, False), "
        "2, LayerNorm(4))",
        (2, 3, 4),
        mask=LATER,
    ),
]
ONE_OF_EACH = list({case.layer.partition("(")[0]: case for case in CASES}.values())


def derivatives(grad, results, inputs):
    """The results, a gradient of them, and the gradient of that gradient's size."""
    loss = sum((y * y * y + y).sum() for y in results if y.requires_grad)
    first = grad(loss, inputs, create_graph=True)
    return [*results, *first, *grad(sum((g * g).sum() for g in first), inputs)]


def parameters(layer):
    return list(layer.parameters()) if hasattr(layer, "parameters") else []


@pytest.mark.filterwarnings("ignore::UserWarning:torch")
@pytest.mark.parametrize("case", CASES, ids=repr)
def test_weights_outputs_and_two_orders_of_gradients_are_pytorchs(case, device, leaf, const):
    torch = pytest.importorskip("torch")
    from torch.nn.attention import SDPBackend, sdpa_kernel

    torch.manual_seed(0)
    ours, theirs = case.build(nn), case.build(torch.nn)
    if parameters(ours):
        assert list(ours.state_dict()) == list(theirs.state_dict())
        for parameter in theirs.double().parameters():
            torch.nn.init.normal_(parameter, std=0.5)  # or some biases would be 0
        state = {name: value.numpy() for name, value in theirs.state_dict().items()}
        ours.to(device, np.float64).load_state_dict(state)
    xs = [torch.tensor(array, requires_grad=True) for array in case.arrays()]
    with sdpa_kernel(SDPBackend.MATH):  # the others have no second derivative
        results = case.call(theirs, xs, torch.tensor)
    expected = derivatives(torch.autograd.grad, results, xs + parameters(theirs))
    xs = [leaf(array) for array in case.arrays()]
    inputs = xs + parameters(ours)
    got = derivatives(mg.grad, case.call(ours, xs, const), inputs)
    for value, reference in zip(got, expected, strict=True):
        assert_close(value, reference.detach().numpy(), rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize("case", ONE_OF_EACH, ids=repr)
def test_float32_stays_so_and_checkpoints_and_programs_agree(case, device, leaf, const):
    layer = case.build(nn)
    layer = layer.to(device) if parameters(layer) else layer

    def loss(*xs):
        return sum((y * y).sum() for y in case.call(layer, xs, const) if y.dtype.kind == "f")

    xs = [leaf(array, np.float32) for array in case.arrays()]
    inputs = xs + parameters(layer)
    program = mg.capture(loss, *[leaf(array + 1, np.float32) for array in case.arrays()])
    plain, *others = (
        [y, *mg.grad(y, inputs)] for y in (loss(*xs), mg.checkpoint(loss, *xs), program(*xs))
    )
    assert {each.dtype for each in plain} == {np.dtype(np.float32)}
    for other in others:
        for value, reference in zip(other, plain, strict=True):
            assert_close(value, reference, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("case", [c for c in ONE_OF_EACH if c.layer != ATTEND], ids=repr)
def test_arguments_have_pytorchs_names_and_order(case):
    torch = pytest.importorskip("torch")
    name = case.layer.partition("(")[0]
    expected = list(inspect.signature(getattr(torch.nn, name)).parameters)
    if expected != ["args", "kwargs"]:
        assert list(inspect.signature(getattr(nn, name)).parameters) == expected


@pytest.mark.parametrize(
    "layer",
    [
        "Conv1d(64, 256, 3, groups=2)",
        "ConvTranspose2d(16, 256, 3, groups=2)",
        "GRUCell(8, 100)",
        "LSTM(8, 100, proj_size=10)",
        "MultiheadAttention(256, 2, add_bias_kv=True)",
        "MultiheadAttention(32, 2, kdim=100)",
    ],
)
def test_weights_start_with_pytorchs_spread(layer):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    mg.manual_seed(0)
    ours, theirs = (Case(layer).build(each).state_dict() for each in (nn, torch.nn))
    for name, value in theirs.items():
        assert ours[name].numpy().std() == pytest.approx(value.numpy().std(), rel=0.15), name


def test_functions_of_arrays_give_arrays():
    x, weight = np.ones((2, 2, 4), np.float32), np.ones((2, 2, 3), np.float32)
    for result in [
        F.conv1d(x, weight, padding="same"),
        F.conv_transpose1d(x, weight),
        F.max_pool1d(x, 2),
        F.avg_pool2d(x, 2, ceil_mode=True),
        F.adaptive_avg_pool2d(x, 3),
        F.scaled_dot_product_attention(x, x, x, np.eye(2) > 0, 0.5, is_causal=True),
    ]:
        assert type(result) is np.ndarray and result.dtype == np.float32


def test_is_causal_needs_no_mask(const, device):
    attention, x = nn.MultiheadAttention(4, 2, device=device), const(Case("", TOKENS).arrays()[0])
    assert_same(attention(x, x, x, is_causal=True)[1], attention(x, x, x, attn_mask=LATER)[1])


@pytest.mark.parametrize("layer", ["GRU(4, 5, 2, dropout=0.5)", "MultiheadAttention(4, 2, 0.5)"])
def test_dropout_acts_only_in_training(layer):
    case = Case(layer, TOKENS)
    layer = case.build(nn)
    for training in (True, False):
        first, second = (case.call(layer.train(training), case.arrays(), None)[0] for _ in "12")
        assert (first != second).any() == training


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_longer_sequence_takes_memory_in_proportion(create_graph):
    def peak(steps):
        lstm, x = nn.LSTM(2, 32), mg.ones((steps, 16, 2), np.float32, requires_grad=True)
        tracemalloc.start()
        mg.grad(lstm(x)[0].sum(), [x], create_graph=create_graph)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(40) < 4.5 * peak(10)


def test_a_layer_pickled_without_the_optional_settings_works():
    model, x = nn.Sequential(nn.Conv2d(1, 1, 2), nn.MaxPool2d(2)), np.ones((1, 3, 3))
    before = model(x), repr(model)
    for layer in model:
        for name in ("dilation", "groups", "padding_mode", "ceil_mode", "return_indices"):
            vars(layer).pop(name, None)
    model = pickle.loads(pickle.dumps(model))
    assert (model(x), repr(model)) == before


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (Case("Conv1d(4, 3, 2, groups=2)"), "groups must divide"),
        (Case("Conv1d(4, 3, (2, 2))"), "kernel_size must be one number"),
        (Case("Conv2d(4, 3, 2, padding_mode='edge')"), "padding_mode must be"),
        (Case("Conv1d(3, 3, 2)", SEQUENCES), r"sequences of shape \(2, 4, 7\)"),
        (Case("F.conv2d", IMAGES, (3, 2, 1, 1), groups=2), "groups must be"),
        (Case("ConvTranspose2d(3, 3, 2)", IMAGES), r"images of shape \(2, 4, 6, 5\)"),
        (Case("ConvTranspose1d(4, 3, 2, 2, 0, 2)", SEQUENCES), "output_padding must be below"),
        (Case("ConvTranspose1d(4, 3, 2, 1, 4)", SEQUENCES), "cuts away"),
        (Case("ConvTranspose1d(4, 3, 2, 2)", SEQUENCES, output_size=[16]), r"must be \(14,\)"),
        (Case("AvgPool1d(2)", IMAGES), "batch, channels, length"),
        (Case("AdaptiveAvgPool2d(0)", IMAGES), "output_size must be at least 1"),
        (Case("RNN(4, 5, nonlinearity='gelu')"), "'tanh' or 'relu'"),
        (Case("GRU(3, 5)", TOKENS), r"\(steps, batch, 3\)"),
        (Case("GRU(4, 5)", (0, 2, 4)), "at least one step"),
        (Case("GRU(4, 5, batch_first=True)", TOKENS, (3, 1, 5)), r"\(1, 3, 5\).*batch_first"),
        (Case("GRU(4, 5)", TOKENS, [(1, 2, 5), (1, 2, 5)]), "h alone"),
        (Case("LSTM(4, 5)", TOKENS, (2, 2, 5)), r"pass \(h, c\)"),
        (Case("LSTMCell(4, 5)", (2, 4), [(2, 5), (1, 5)]), r"c must have shape \(2, 5\)"),
        (Case(ATTEND, (3, 4), (3, 5), (3, 4)), "the query's features"),
        (Case(ATTEND, (3, 4), (3, 4), (3, 4), (2, 3, 3)), "does not fit the scores"),
        (Case(ATTEND, (3, 4), (3, 4), (3, 4), attn_mask=LATER * 1), "must hold booleans"),
        (Case("MultiheadAttention(4, 3)"), "must divide"),
        (Case("MultiheadAttention(4, 2)", TOKENS, (3, 1, 4), (3, 1, 4)), "batch_first=False"),
        (Case("MultiheadAttention(4, 2)", TOKENS, key_padding_mask=PADDING.T), r"\(2, 3\), not"),
    ],
    ids=repr,
)
def test_bad_arguments_are_named(case, message):
    with pytest.raises((ValueError, TypeError), match=message):
        case.call(case.build(nn), map(mg.tensor, case.arrays()), mg.tensor)


def test_pictures_frame_each_turn_and_name_its_gates():
    pytest.importorskip("pygraphviz")
    viz = pytest.importorskip("minigrad.viz")
    x, lstm, cell = mg.ones((2, 1, 3)), nn.LSTM(3, 2, bidirectional=True), nn.LSTMCell(4, 2)
    h, c = cell(lstm(x)[0][1])
    h, c = cell(mg.ones((1, 4)), (h, c))
    graph = viz.draw(h.sum(), depth="all").graph
    turns = ["turn 0", "turn 1"]
    titles = ["lstm: LSTM", "layer 0", *turns, "layer 0, reverse", *turns, *["cell: LSTMCell"] * 2]
    assert [frame.title for frame in graph.frames] == titles
    assert {"forget_gate₀", "c₀", "forget_gate", "h", "c"} <= {box.name for box in graph.boxes}


@pytest.mark.parametrize("loss", [nn.MSELoss(), nn.L1Loss(), nn.BCEWithLogitsLoss()], ids=repr)
def test_a_prediction_of_integers_does_not_round_the_target(loss):
    target = [0.5, 0.25]
    assert loss(mg.tensor([1, 0]), target).item() == loss(mg.tensor([1.0, 0.0]), target).item()
