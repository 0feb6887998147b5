"""What a step says of its rules: their source, what they read, and their arithmetic."""

from collections.abc import Iterator

from ..model.numbers import Numbers
from ..model.steps import NodeStep, Sent
from ..model.summaries import Record
from ..model.words import format_number, shorten
from .tables import Tables

ITEMS_SHOWN = 8  # of a list of saved values
LETTERS_SHOWN = 200  # of a setting, or of a line of arithmetic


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


def sent_record(step: NodeStep, sent: Sent, tables: Tables) -> Record:
    record: Record = {
        "box": sent.box,
        "edges": [f"{box}:{sent.position}" for box in step.boxes],
        "input": sent.input,
        "rule": tables.rule(sent.rule),
        "gradient": tables.value(sent.gradient),
        "broadcast": sent.broadcast,
    }
    if formula := step.formula(sent):
        record["returned_at"] = formula.line
        if formula.scalar and not sent.gradient.shape:
            record["numbers"] = shorten(formula.with_numbers(), LETTERS_SHOWN)
        elif (element := sent.raw.sample) and (one := formula.at(element)):
            numbers = shorten(one.with_numbers(), LETTERS_SHOWN)
            if numbers != (result := format_number(element.value)):
                record["example"] = {"place": element.place, "arithmetic": f"{numbers} = {result}"}
    return record
