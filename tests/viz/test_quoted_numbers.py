"""A limit that a docstring or a reference page quotes is the one that the code uses."""

import pkgutil
import re
from pathlib import Path

import pytest

pytest.importorskip("minigrad.viz")

# For each docstring or page, its phrases. Between braces is a constant, by its path in the package.
QUOTED = {
    "viz.diagnose": ["within {viz.read.minigrad.reader.TOGETHER} ops of a parameter"],
    "doctor.md": [
        "`vanishing`: over {viz.doctor.depth.MIN_LAYERS} or more layers",
        "`exploding`: over {viz.doctor.depth.MIN_LAYERS} or more layers",
        "falls below {viz.doctor.depth.VANISHED} of",
        "keep under {viz.doctor.depth.FORGETFUL:.0%} at each step",
        "grows {viz.doctor.depth.EXPLODED:,.0f} times",
        "a norm above {viz.doctor.depth.HUGE:,.0f} counts",
        "is {viz.doctor.weights.WORSE} more than guessing",
        "is {viz.doctor.weights.FAR_OFF} times that of predicting 0",
        "weights are over {viz.doctor.weights.LARGE} times",
        "more than {viz.doctor.weights.FRESH} writes",
        "a spread over {viz.doctor.weights.LARGE_INPUTS},",
        "`dead`: {viz.doctor.units.DEAD:.0%} of",
        "under {viz.doctor.units.MIN_SAMPLES} samples",
        "under {viz.doctor.units.MIN_SAMPLES} outputs",
        "`saturated`: {viz.doctor.units.SATURATED:.0%} of",
        "under {viz.doctor.units.FLAT:.0%} of its steepest",
        "the loss is under {viz.doctor.units.FITTED},",
        "within {viz.doctor.units.RECOMPUTED_OPS} ops of values",
        "adds up {viz.doctor.history.MIN_TERMS} or more",
        "outputs of up to {core.meta.SMALL} elements",
        "a parameter of up to {core.meta.SMALL} elements",
    ],
    "viz.draw": [
        "at most {viz.read.minigrad.programs.MAX_LINES:,} lines",
        "layer of more than {viz.fold.opening.LARGE_LAYER} ops",
        "Above {viz.model.graph.FIRST_BOXES} boxes",
        "more than {viz.fold.groups.MAX_STEPS} steps",
        "more than {viz.fold.groups.MAX_FEEDS} inputs",
        "more than {viz.fold.groups.MAX_TURNS} turns",
        "at most {viz.fold.opening.WITH_LAYERS} boxes",
        "wider than {viz.widgets.picture.NOTEBOOK_WIDTH} pixels",
        "has at most {viz.fold.folding.MAX_REFOLDED:,} boxes",
        "The graph may have {viz.model.graph.FOLDABLE.boxes:,} boxes",
        "view, may have {viz.model.graph.MAX_BOXES:,} boxes",
        "after {viz.render.layout.TIME_LIMIT} seconds",
        "Past {viz.render.dot.MAX_HEAT_CELLS:,} cells",
    ],
    "viz.remember": ["a result of more than {core.meta.SMALL} elements"],
    "stepper.md": [
        "Above {autograd.steps.RUNNING_TOTAL_SIZE:,} elements",
        "more than {viz.model.summaries.MAX_NUMBERS} elements",
        "Up to {viz.model.tiles.MAX_CELLS:,} elements, every",
        "its first {viz.model.tiles.FIRST_TILES} tiles",
        "holds {viz.widgets.tables.MAX_ELEMENTS:,} cells",
        "have up to {viz.widgets.terms.MAX_RESULTS:,} elements",
        "after {viz.widgets.terms.MAX_CALLS:,} calls",
        "rule, {viz.widgets.terms.MAX_TERMS:,} terms or {viz.widgets.terms.MAX_SECONDS:g} seconds",
        "may have {viz.widgets.deck.MAX_PAGES} pages",
        "may have {viz.show.STEPPABLE.boxes:,} boxes",
        "with {viz.widgets.views.MAX_SHOWN:,} boxes on show",
        "up to {viz.widgets.views.INSIDE_BOXES:,} boxes",
        ", {viz.widgets.views.INSIDE_BYTES:,} bytes",
        "or {viz.widgets.views.INSIDE_SECONDS:g} seconds",
        "may run {viz.read.minigrad.programs.MAX_STEPS:,} ops",
        "last {viz.read.minigrad.programs.SLOTS_SHOWN} slots",
    ],
    "viz.widgets.picture.GraphPicture": [
        "at {viz.render.labels.NAME_LINES} lines of {viz.render.labels.NAME_WIDTH} characters",
        "Up to {viz.model.summaries.MAX_NUMBERS} elements",
        "differ more than {viz.render.bars.UNEVEN:,} times",
        "array of more than {core.meta.SMALL} elements",
        "first {viz.read.minigrad.lending.ROWS_SHOWN} touched rows",
        "a leaf with more than {viz.render.dot.MAX_LEAF_USERS} uses",
        "a result with more than {viz.render.dot.MAX_RESULT_USERS} uses",
        "up to {viz.read.nesting.MAX_DEPTH} deep",
        "up to {viz.read.minigrad.slots.SLOTS_SHOWN} slots",
    ],
    "viz.widgets.picture.Picture.save": [
        "have {viz.widgets.picture.MAX_PNG_SIDE:,} pixels a side",
        "and {viz.widgets.picture.MAX_PNG_AREA:,} in all",
    ],
    "viz.plots.gradient_sizes": ["to {viz.plots.gradients.MAX_TENSORS:,} tensors"],
    "viz.plots.GradientHistory": ["most {viz.plots.gradients.MAX_RECORDED:,} sizes"],
    "viz.plots.TrainingCurve": [
        "to {viz.plots.training.MAX_CURVES} named curves",
        "every {viz.plots.training.PAUSE} seconds",
    ],
    "viz.plots.live_bytes": ["to {viz.read.minigrad.memory.MAX_OPS:,} ops"],
    "viz.explain": ["after {viz.explaining.MAX_SECONDS} seconds"],
    "viz.plots.tiles": [
        "Past {viz.plots.tensors.MAX_TILES} tiles",
        "past {viz.plots.tensors.MAX_SIDE} rows",
    ],
    "viz.plots.jacobian": [
        "have {viz.plots.jacobians.MAX_SIDE:,} elements",
        "up to {viz.plots.jacobians.NUMBERED} by",
    ],
    "viz.plots.gradcheck_error": [
        "to {viz.read.minigrad.differences.MAX_INPUT} input",
        "and {viz.read.minigrad.differences.MAX_OUTPUT:,} output",
    ],
    "viz.plots.loss_surface": ["to {viz.plots.surface.MAX_POINTS:,} points"],
    "transforms.md": [
        "more than {program.tracer.MAX_DEPTH} deep",
        "last {compiler.function.KEPT} kinds",
    ],
    "compiler.function.CompiledFunction.source": ["of {compiler.writer.LARGE:,} bytes"],
}
OF_PYTORCH = {
    "viz.remember": ["than {viz.read.pytorch.remembering.ALWAYS_SUMMARISED:,} elements gets"],
    "stepper.md": ["once {viz.read.pytorch.watching.ROOM:,} elements"],
}


def find(path):
    return pkgutil.resolve_name(f"minigrad.{path}")


def text_of(name):
    page = Path(__file__).parents[2] / "docs/reference" / name
    return page.read_text("utf-8") if name.endswith(".md") else find(name).__doc__


def assert_quotes(name, phrases):
    docstring = " ".join(text_of(name).split())
    for phrase in phrases:
        assert re.sub(r"{([\w.]+):?(.*?)}", lambda m: format(find(m[1]), m[2]), phrase) in docstring


@pytest.mark.parametrize("name", QUOTED)
def test_a_docstring_quotes_the_constants_of_the_code(name):
    assert_quotes(name, QUOTED[name])


@pytest.mark.parametrize("name", OF_PYTORCH)
def test_a_docstring_quotes_the_constants_of_pytorchs_reader(name):
    pytest.importorskip("torch")
    assert_quotes(name, OF_PYTORCH[name])


def test_the_doctor_describes_every_kind_of_finding():
    described = re.findall(r"- `(\w+)`:", text_of("doctor.md"))
    assert described == list(find("viz.doctor.report.TITLES"))
