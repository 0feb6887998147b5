"""What a step says of its rules: their source, what they read, and their arithmetic."""

from collections.abc import Iterator

from ..model.formula import Formula
from ..model.numbers import Numbers
from ..model.steps import NodeStep, Sent
from ..model.summaries import Record
from ..model.words import shorten
from ..model.working import work_out
from .tables import Tables

ITEMS_SHOWN = 8  # of a list of saved values
LETTERS_SHOWN = 200  # of a setting
LETTERS_WORKED = 600  # of a line of arithmetic


def argument_records(step: NodeStep, tables: Tables) -> Iterator[Record]:
    """Saved values as numbers, and shapes and settings as text."""
    for name, argument in step.arguments.items():
        if not argument.saved:
            yield {"name": name, "text": shorten(str(argument.value), LETTERS_SHOWN)}
        elif isinstance(argument.value, list):
            for number, item in enumerate(argument.value[:ITEMS_SHOWN]):
                yield {"name": f"{name}[{number}]", "value": tables.value(Numbers(item))}
        else:
            about = {"box": argument.box, "recomputed": argument.recomputed}
            yield {"name": name, "value": tables.value(Numbers(argument.value)), **about}


def sent_record(
    step: NodeStep, sent: Sent, formula: Formula | None, terms: Record, tables: Tables
) -> Record:
    record = terms | {
        "box": sent.box,
        "edges": [f"{box}:{sent.position}" for box in step.boxes],
        "input": sent.input,
        "rule": tables.rule(sent.rule),
        "gradient": tables.value(sent.gradient),
        "broadcast": sent.broadcast,
    }
    if formula is None:
        return record
    record["returned_at"] = formula.line
    # A rule that works element by element says more than its one term does: how the slope arose.
    element = sent.gradient.sample if formula.shape == sent.gradient.shape else None
    one = element and (formula if formula.scalar and not element.shape else formula.at(element))
    if element and one:
        working = work_out(one.expression, one.names, element.value)
        working = working._replace(numbers=shorten(working.numbers, LETTERS_WORKED))
        record.pop("example", None)
        if working.numbers != working.result and element.shape:
            record["example"] = {"place": element.place, "arithmetic": str(working)}
        elif working.numbers != working.result:
            record["numbers"], record["equals"] = working.numbers, working.equals
    return record
