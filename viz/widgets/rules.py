"""What a step says of its rules: their source, what they read, and their arithmetic.

Its cards say what went wrong: an error, or a NaN and the operation that made it.
"""

from collections.abc import Iterator
from numbers import Real

from ..model.formula import Formula
from ..model.graph import Box
from ..model.numbers import Numbers
from ..model.origins import Origin
from ..model.steps import NodeStep, Sent
from ..model.summaries import Record
from ..model.words import format_number, shorten
from ..model.working import first_fault, work_out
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


def error_card(error: Exception) -> Record:
    """The engine's own message. It indents the lines that point at the user's code."""
    title, *notes = "\n".join([str(error), *getattr(error, "__notes__", ())]).split("\n")
    if not type(error).__module__.startswith("minigrad."):
        title = f"{type(error).__name__}: {title}"
    return {"title": title, "notes": notes}


def origin_card(step: NodeStep, origin: Origin, box: Box) -> Record:
    element, value = origin.element, format_number(origin.element.value)
    where = f" at {element.place}" if element.place else ""
    card: Record = {"title": f"The gradient for {box.name} is {value}{where}."}
    if origin.sent is None:
        causes = {"hook": "A hook returned it.", "seed": "It is the seed."}
        too_large = f"Finite terms made too large a sum for {box.dtype}."
        return card | {"notes": [causes.get(origin.cause, too_large)]}
    formula = step.formula(origin.sent)
    if formula and not formula.scalar:
        formula = formula.at(element)
    card["notes"] = [
        f"The saved value {name} was already {format_number(found.value)} in the forward pass."
        for name, each in (formula.names if formula else step.given_to(origin.sent.rule)).items()
        if (hasattr(each, "strides") or isinstance(each, Real)) and (found := Numbers(each).fault)
    ]
    if formula:
        working = work_out(formula.expression, formula.names, element.value)
        card["arithmetic"] = str(working)
        if (operation := first_fault(formula)) not in (None, working.numbers):
            card["notes"].append(f"The operation at fault is {operation}.")
    return card
