"""A program's listing as plain data, which the static picture and the stepper both show.

A row is one line of `print(program)`. Rows refer to each other by position.
"""

from typing import Any, TypeAlias

from ...core.sites import line_at
from ...program.program import Program
from ..labels import printable

Record: TypeAlias = dict[str, Any]

MAX_LINES = 2000


def record_lines(program: Program) -> tuple[list[Record], dict[Any, int]]:
    """The rows, and the position of each op's row by its path."""
    lines = list(program.lines())
    if len(lines) > MAX_LINES:
        raise ValueError(
            f"This program has {len(lines):,} lines, and a picture holds at most {MAX_LINES:,}. "
            "Use print(program), or capture less: mg.while_loop lists its body only once."
        )
    positions: dict[Any, int] = {
        line.path: i for i, line in enumerate(lines) if line.instruction is not None
    }
    rows = []
    for line in lines:
        row = {
            "depth": line.depth,
            "text": printable(line.text.strip()),
            "gradient_of": positions.get(line.gradient_of),
        }
        if line.instruction is not None:
            row["op"] = printable(line.instruction.name)
            if line.instruction.site is not None:
                source = line_at(line.instruction.site)
                row |= {"source": source.text, "place": str(source._replace(text=""))}
        rows.append(row)
    return rows, positions
