"""A panel's controls as the page has them, and back.

A setting is a pair: where a value stands among the control's others, and what it is called.
"""

from collections.abc import Sequence
from typing import Any

MOST_STOPS = 2000  # of a slider, which is more than it has pixels


def values_of(control: Any) -> list[Any]:
    if hasattr(control, "options"):
        return list(control._options_values)
    if isinstance(control.value, bool):
        return [False, True]
    if hasattr(control, "step"):
        count = round((control.max - control.min) / control.step) + 1
        stride = 1 + count // MOST_STOPS
        stops = {round(control.min + n * control.step, 10) for n in range(0, count, stride)}
        return sorted(stops | {round(control.value, 10)})
    return [control.value]  # a text box


def kind_of(control: Any) -> str:
    if "Slider" in type(control).__name__:
        return "slider"
    if hasattr(control, "options"):
        return "choice"
    return "switch" if isinstance(control.value, bool) else "fixed"


def setting_of(control: Any) -> tuple[float, str]:
    """Where its value stands among the others, and what it is called."""
    if hasattr(control, "options"):
        return control.index, control.label
    return _setting_at(control, control.value)


def stops_of(control: Any) -> list[tuple[float, str]]:
    """Each setting that it offers."""
    if hasattr(control, "options"):
        return list(enumerate(control._options_labels))
    return [_setting_at(control, value) for value in values_of(control)]


def _setting_at(control: Any, value: Any) -> tuple[float, str]:
    """For a control that has no options."""
    if isinstance(value, str):
        return 0, value
    return value, f"{value:g}" if hasattr(control, "step") else str(value)


def state_of(controls: Sequence[Any]) -> dict[str, Any]:
    return {
        "controls": [(control.description, kind_of(control)) for control in controls],
        "settings": [setting_of(control) for control in controls],
        "stops": [stops_of(control) for control in controls],
    }


def go_to(control: Any, setting: tuple[float, str]) -> None:
    place, label = setting
    if hasattr(control, "options"):
        if label in control._options_labels:  # an earlier control may have changed them
            control.label = label
    else:
        control.value = label if isinstance(control.value, str) else place
