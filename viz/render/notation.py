"""A tree of maths, written out as plain text."""

from ..model.maths import ATOM, MATMUL, Tree, children, tight

RAISED = dict(zip("0123456789−⊤", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻ᵀ", strict=True))
LOWERED = {"i": "ᵢ", "j": "ⱼ"}
SPACED = {"+", "−", "=", "+=", "≈", "·", "⊙", "⊗", "×", "<", ">", "≤", "≥", "≠"}


def as_plain(tree: Tree) -> str:
    """`∂L/∂x = ∂L/∂h · (1 − h²)`."""
    parts = children(tree)
    match tree[0], parts:
        case "mfrac", [[_, ["mo", "∂"], _] as top, bottom]:
            return f"{as_plain(top)}/{as_plain(bottom)}"
        case "mfrac", _:
            return "/".join(as_plain(tight(part, ATOM)) for part in parts)
        case "msqrt", [inner]:
            return f"√({as_plain(inner)})"
        case "msup" | "msub" | "munder", [base, script]:
            small, mark = (RAISED, "^") if tree[0] == "msup" else (LOWERED, "_")
            text = as_plain(script)
            text = (
                "".join(map(small.__getitem__, text)) if {*text} <= {*small} else f"{mark}({text})"
            )
            return as_plain(base) + text + " " * (tree[0] == "munder")
        case "mrow", [["mo", "−"], inner]:
            return f"−{as_plain(inner)}"
        case "mrow", _:
            return "".join(map(as_plain, parts))
        case "mo", [sign]:
            return (
                f" {sign} "
                if sign in SPACED
                else {MATMUL: " ", ",": ", ", "∑": "∑"}.get(sign, sign)
            )
    return parts[0]
