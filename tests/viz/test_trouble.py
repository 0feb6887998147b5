"""A picture points at the trouble, in either engine: a focus, bars, and layers that are idle."""

import re
from contextlib import nullcontext
from xml.etree import ElementTree

import numpy as np
import pytest
from records import record_graph

import minigrad as mg
import minigrad.nn
from minigrad import viz
from minigrad.viz.fold.folding import fold
from minigrad.viz.render.palette import COLOURS


class Engine:
    def __init__(self, library, remembers):
        self.library, self.nn, self.remembers = library, library.nn, remembers
        self.has_source = library is mg or remembers
        library.manual_seed(0)

    def module(self, forward, name="Net", **members):
        module = type(name, (self.nn.Module,), {"forward": forward})()
        for key, member in members.items():
            setattr(module, key, member)
        return module

    def loss(self, model, *shape):
        with viz.remember() if self.remembers else nullcontext():
            out = model(self.library.randn(*shape or (2, 4)))
            return (out**2).mean()

    def blocks(self, count):
        def block(self, x):
            gate = self.act(self.first(x))
            return x + self.second(gate * x * 2 + 1)

        def stack(self, x):
            for each in self.blocks:
                x = each(x)
            return self.head(x)

        nn = self.nn
        blocks = [
            self.module(
                block, "Block", first=nn.Linear(4, 4), act=nn.Tanh(), second=nn.Linear(4, 4)
            )
            for _ in range(count)
        ]
        return self.module(stack, blocks=nn.ModuleList(blocks), head=nn.Linear(4, 1))


@pytest.fixture(params=["minigrad", "torch", "torch, remembered"])
def engine(request):
    library = mg if request.param == "minigrad" else pytest.importorskip("torch")
    return Engine(library, "remembered" in request.param)


def texts(picture):
    return [text.text for text in ElementTree.fromstring(picture.svg).iterfind(".//{*}text")]


def titles(graph):
    return [frame.title for frame in graph.frames]


def bars(picture):
    """The length of each box's bar, by its name."""
    lengths = {}
    for box in ElementTree.fromstring(picture.svg).iterfind(".//{*}g[@data-box]"):
        for shape in box.iterfind("{*}polygon"):
            xs = [float(point.split(",")[0]) for point in shape.get("points").split()]
            if shape.get("fill") in (COLOURS["gradient"], COLOURS["track"]):
                length = round(max(xs) - min(xs)) * (shape.get("fill") == COLOURS["gradient"])
                lengths.setdefault(box[0].text.split("\n")[0], length)
    return lengths


def test_a_module_in_focus_is_open_with_its_input_and_the_way_on_is_short(engine):
    model = engine.blocks(11)
    loss = engine.loss(model)
    graph = viz.draw(loss, focus=model.blocks[2].first).graph
    assert [title for title in titles(graph) if "Block" in title and ":" in title] == [
        "blocks.2: Block"
    ]
    assert "first: Linear" in titles(graph) and len(graph.boxes) < 20
    leaves = {box.name for box in graph.boxes if box.kind == "leaf"}
    assert leaves == {"blocks.2.first.weight", "blocks.2.first.bias"}
    targets = {edge.target for edge in graph.edges}
    assert sum(box.kind == "result" and box.id not in targets for box in graph.boxes) == 1
    steps = viz.stepper(loss, focus=model.blocks[2])._recording["steps"]
    assert not steps[1].get("unfocused") and steps[-1]["unfocused"]


def test_a_focus_may_have_no_parameters_or_never_be_called(engine):
    model = engine.blocks(2)
    loss = engine.loss(model)
    assert "blocks.1: Block" in titles(viz.draw(loss, focus=model.blocks).graph)
    if engine.has_source:
        assert "act: Tanh" in titles(viz.draw(loss, focus=model.blocks[1].act).graph)
    else:
        with pytest.raises(ValueError, match=r"Tanh in focus.*viz.remember"):
            viz.draw(loss, focus=model.blocks[1].act)
    with pytest.raises(ValueError, match="No gradient goes through the Linear"):
        viz.stepper(loss, focus=engine.nn.Linear(4, 4))


@pytest.mark.parametrize(("calls", "opened"), [(3, 3), (40, 2)])
def test_a_focus_opens_a_few_calls_all_and_of_many_the_first_and_last(engine, calls, opened):
    def forward(self, h):
        for _ in range(calls):
            h = self.cell(h).tanh()
        return h

    model = engine.module(forward, cell=engine.nn.Linear(4, 4))
    picture = viz.draw(engine.loss(model), focus=model.cell)
    assert titles(picture.graph).count("cell: Linear") == opened
    assert any(f"({calls} calls)" in note for note in picture.graph.notes)


def test_a_focus_on_a_module_whose_weight_is_used_without_it():
    layer = mg.nn.Linear(2, 2)
    used = mg.ones(2) @ layer.weight
    loss = used.sum()
    assert {"layer.weight", "used"} <= set(texts(viz.draw(loss, focus=layer)))


def test_a_stepper_opens_the_block_that_backward_reaches_first(engine):
    model = engine.blocks(8)
    loss = engine.loss(model)
    graph, reader = record_graph(loss)
    assert "blocks.0: Block" in titles(viz.draw(loss).graph)
    assert "blocks.7: Block" in viz.stepper(loss)._recording["views"][0]["picture"]
    wanted = [box.id for box in graph.boxes if box.op == "tanh"][4]
    close_up = fold(graph, None, reader.fill, [wanted])
    assert close_up.owner[wanted] == wanted and len(close_up.graph.boxes) <= 16
    assert [each for each in titles(close_up.graph) if ": Block" in each] == ["blocks.4: Block"]


def test_the_budget_for_insides_goes_to_blocks_before_more_of_the_same_layer():
    engine, layers = Engine(mg, False), {name: mg.nn.Linear(1, 1) for name in "abc"}
    model = engine.module(
        lambda self, x: self.c(self.b(self.a(self.body(x)))), body=engine.blocks(8), **layers
    )
    order = [view["title"] for view in viz.stepper(engine.loss(model), depth=1)._recording["views"]]
    assert order[1] == "c: Linear" and order.index("blocks.0: Block") < order.index("b: Linear")


def test_bars_are_on_a_log_scale_and_empty_for_zero(engine):
    big, small, tiny, dead = (engine.library.ones(16).requires_grad_() for _ in range(4))
    loss = (big / 5 + small / 5e4 + tiny / 5e8 + dead * 0).sum()
    loss.backward()
    picture = viz.draw(loss, depth="all")
    low, high = map(int, re.search(r"grad norm, 1e(\S+) to 1e(\S+) on a log", picture.svg).groups())
    lengths = bars(picture)
    for name, norm in {"big": 0.8, "small": 0.8e-4, "tiny": 0.8e-8}.items():
        assert lengths[name] == pytest.approx(72 * (np.log10(norm) - low) / (high - low), abs=1)
    assert lengths["dead"] == 0 and not bars(viz.draw(loss, values=False))


def test_a_neuron_has_no_bars_unless_its_gradient_vanishes():
    for x, expected in ((0.5, False), (9.0, True)):
        w = mg.tensor(1.0, requires_grad=True)
        out = mg.tanh(w * x)
        out.backward()
        assert bool(bars(viz.draw(out))) == expected


@pytest.mark.parametrize("view", ["forward", "backward"])
def test_a_fold_shows_a_gradient_that_vanishes_within_it(engine, view):
    nn = engine.nn
    model = nn.Sequential(*(m for _ in range(20) for m in (nn.Linear(4, 4), nn.Sigmoid())))
    loss = engine.loss(model)
    loss.backward(retain_graph=True)
    words = texts(viz.draw(loss, depth=0, view=view))
    least, most = map(float, words[words.index("grad norms inside") + 1].split(" to "))
    norms = [float((each.grad**2).sum().item()) ** 0.5 for each in model.parameters()]
    assert min(norms) / 100 < least <= min(norms) * 1.01 and most >= max(norms) * 0.99
    assert most > 1e9 * least


def test_frozen_and_detached_layers_are_named_open_or_folded(engine):
    def forward(self, x):
        x = self.down(x)
        return self.base(x) + self.up(x) - self.teacher(x).detach()

    layers = {name: engine.nn.Linear(4, 4) for name in ("down", "base", "up", "teacher")}
    model = engine.module(forward, **layers)
    model.base.requires_grad_(False)
    model.up.bias.requires_grad_(False)
    loss = engine.loss(model)
    for depth in (0, "all"):
        words = texts(viz.draw(loss, depth=depth))
        assert {"frozen: base, up.bias", "no gradient: teacher"} <= set(words)
    if engine.library is mg:
        labels = {box.name: box.label for box in viz.draw(loss, depth="all").graph.boxes}
        assert (labels["base.weight"], labels["teacher(x).detach()"]) == ("frozen", "detached")
        assert "teacher(x)" in labels


def test_parameters_that_a_reentrant_checkpoint_hides_are_not_called_unreached():
    torch = pytest.importorskip("torch")
    from torch.utils.checkpoint import checkpoint

    def forward(self, x):
        return checkpoint(self.second, self.first(x), use_reentrant=True)

    engine = Engine(torch, False)
    model = engine.module(forward, first=torch.nn.Linear(4, 4), second=torch.nn.Linear(4, 4))
    assert "no gradient" not in viz.draw(engine.loss(model)).svg


def require_names_of_their_own(loss):
    graph, _ = record_graph(loss)
    names = [box.name for box in graph.boxes if box.kind == "result" and not box.named]
    names = [name for name in names if not name.endswith(".T")]
    assert len(set(names)) == len(names) and not any("…" in name for name in names)
    assert max(map(len, names)) < 32
    return graph


@pytest.mark.parametrize("steps", [1, 2, 6])
def test_a_gru_starts_folded_and_what_it_returns_keeps_its_names(engine, steps):
    def forward(self, x):
        states, last = self.gru(x)
        return self.fc(last) + states.mean()

    model = engine.module(forward, gru=engine.nn.GRU(4, 5), fc=engine.nn.Linear(5, 3))
    loss = engine.loss(model, steps, 2, 4)
    picture = viz.draw(loss)
    assert "gru: GRU" in [box.name for box in picture.graph.boxes if box.hidden]
    graph = require_names_of_their_own(loss)
    if engine.has_source:
        ids = {box.name: box.id for box in graph.boxes}
        uses = {(edge.source, edge.target) for edge in graph.edges}
        assert (ids["states"], ids["states.mean()"]) in uses and "last" in ids
        assert any("last" in text for text in texts(picture))


def test_a_variable_of_another_function_does_not_name_what_a_layer_returns():
    def double(h):
        return h * 2

    def forward(self, x):
        _, (h, c) = self.lstm(x)  # noqa: RUF059
        return double(c)

    model = Engine(mg, False).module(forward, lstm=mg.nn.LSTM(4, 5))
    graph, _ = record_graph(model(mg.randn(3, 2, 4)))
    assert "h" not in [box.name for box in graph.boxes]


def test_an_encoder_starts_folded_and_its_masks_are_called_masks(engine):
    nn = engine.nn
    layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
    model = engine.module(
        lambda self, x: self.fc(self.encoder(x)),
        encoder=nn.TransformerEncoder(layer, 2),
        fc=nn.Linear(4, 1),
    )
    loss = engine.loss(model, 2, 9, 4)
    assert "encoder: TransformerEncoder" in [box.name for box in viz.draw(loss).graph.boxes]
    graph = require_names_of_their_own(loss)
    assert len({box.name for box in graph.boxes if box.name.startswith("mask")}) == 8


def test_a_close_up_has_no_output_and_a_focus_says_how_it_counts_turns():
    model = mg.nn.Sequential(*(mg.nn.Linear(2, 2) for _ in range(40)))
    loss = model(mg.ones(1, 2)).sum()
    views = viz.stepper(loss)._recording["views"]
    assert ["output<" in view["picture"] for view in views[:2]] == [True, False]
    assert "counts only the turns" in viz.draw(loss, focus=model[4]).svg
    assert "counts only the turns" not in viz.draw(loss).svg


def test_leaves_that_no_variable_holds_have_names_of_their_own():
    def loss():
        q, k = (mg.ones(2, requires_grad=True) for _ in range(2))
        return (q * k + mg.ones(2, requires_grad=True).exp()).sum()

    names = [box.name for box in viz.draw(loss()).graph.boxes if box.kind == "leaf"]
    assert names[:2] == ["q", "k"] and len(set(names)) == 3


def test_a_saved_close_up_calls_no_box_the_output(tmp_path):
    model = mg.nn.Sequential(*(mg.nn.Linear(2, 2) for _ in range(40)))
    stepper = viz.stepper(model(mg.ones(1, 2)).sum())
    stepper.index = 20
    stepper.save(tmp_path / "step.svg")
    svg = (tmp_path / "step.svg").read_text("utf-8")
    assert "A close-up" in svg and "output<" not in svg
