"""A tree of maths as plain text, and as LaTeX."""

import re
import unicodedata
from collections.abc import Callable

from ..model.maths import ATOM, LOCAL, MATMUL, Tree, children, equations_in, row, tight
from ..model.words import printable

RAISED = dict(zip("0123456789−⊤", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻ᵀ", strict=True))
LOWERED = {"i": "ᵢ", "j": "ⱼ"}
DIGITS = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")
PLAIN_SIGNS = {sign: f" {sign} " for sign in [*"+−=≈·⊙⊗×<>≤≥≠", "+="]} | {",": ", "}

COMMANDS = {"∂": "partial", "∑": "sum", "·": "cdot", "⊙": "odot", "⊗": "otimes", "×": "times"}
COMMANDS |= {"≈": "approx", "≤": "le", "≥": "ge", "≠": "ne", "⊤": "top", "∞": "infty"}
COMMANDS |= {"<": "lt", ">": "gt", "…": "ldots", "′": "prime", "𝟏": "mathbf{1}", "*": "ast"}
GREEK = "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma"
GREEK += " tau upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
COMMANDS |= zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", GREEK.split(), strict=True)
LATEX_SIGNS = {sign: f"\\{command} " for sign, command in COMMANDS.items()}
LATEX_SIGNS |= {"−": "-", "+=": r"\mathrel{{+}{=}}", MATMUL: r"\mathbin{}"}
WIDE = 44  # letters, of a part that may be too wide for a page


def as_plain(tree: Tree) -> str:
    """`∂L/∂x = ∂L/∂h · (1 − h²)`."""
    parts = children(tree)
    match tree[0], parts:
        case "mfrac", [[_, ["mo", "∂"], _], _]:
            return "/".join(map(as_plain, parts))
        case "mfrac", _:
            return "/".join(as_plain(tight(part, ATOM)) for part in parts)
        case "msqrt", [inner]:
            return f"√{as_plain(row('(', inner, ')'))}"
        case "msub", [["mn", "𝟏"], shape]:  # few fonts have that sign
            return f"ones({as_plain(shape)})"
        case "msup" | "msub" | "munder", [base, script]:
            small, mark = (RAISED, "^") if tree[0] == "msup" else (LOWERED, "_")
            text = as_plain(script)
            text = "".join(small[c] for c in text) if {*text} <= {*small} else f"{mark}({text})"
            return as_plain(base) + text + " " * (tree[0] == "munder")
        case "mrow", [["mo", "−"], inner]:
            return f"−{as_plain(inner)}"
        case "mrow", [left, ["mo", sign], right] if sign == MATMUL:  # `∂L/∂h W` would mislead
            sides = (tight(x, ATOM) if x[0] == "mfrac" else x for x in (left, right))
            return " ".join(map(as_plain, sides))
        case "mo", [sign]:
            return PLAIN_SIGNS.get(sign, sign)
    return "".join(part if isinstance(part, str) else as_plain(part) for part in parts)


def plain_lines(tree: Tree) -> tuple[list[str], list[str]]:
    """A line for each equation in a row, and its remarks."""
    equations, remarks = equations_in(tree)
    return [as_plain(row(*parts)) for parts in equations], remarks


def as_latex(tree: Tree, escape: Callable[[str], str], fit: bool = False) -> str:
    """`escape` writes a name. With `fit`, each wide part that cannot break is put in `\\fit`."""
    parts = children(tree)
    is_fenced = tree[0] == "mrow" and parts[0] in (["mo", "("], ["mo", "["], ["mo", "|"])
    is_open = tree[0] == "mrow" and not is_fenced and tree[1] != LOCAL
    can_break = is_open and any(part[0] in ("mo", "mrow") for part in parts[:-1])
    if fit and not can_break and len(ascii(as_plain(tree))) > WIDE:
        return rf"\fit{{{as_latex(tree, escape)}}}"
    if is_open:
        return " ".join(as_latex(part, escape, fit) for part in parts)
    inner = [part if isinstance(part, str) else as_latex(part, escape) for part in parts]
    match tree[0], inner:
        case "mrow", [local] if not is_fenced:
            return rf"{{\underbrace{{{local}}}_{{\text{{local}}}}}}"
        case "mrow", [opening, content, closing]:
            return rf"\left{opening} {content} \right{closing}"
        case "mfrac", [top, bottom]:
            return rf"\frac{{{top}}}{{{bottom}}}"
        case "msqrt", [content]:
            return rf"\sqrt{{{content}}}"
        case "munder", [base, script]:
            return rf"{base}_{{{script}}}"
        case "msup" | "msub", [base, script]:
            return f"{{{base}}}{'^' if tree[0] == 'msup' else '_'}{{{script}}}"
        case "mtable", _:
            return r"\begin{bmatrix} " + r" \cr ".join(inner) + r" \end{bmatrix}"
        case "mtr" | "mtd", _:
            return " & ".join(inner)
        case "mspace", _:
            return r"\underline{\hspace{12em}}"
        case "mi", [name] if found := re.fullmatch(r"([a-zA-Z]|.+?)([₀-₉]*)('*)", name, re.DOTALL):
            stem, index, primes = found.groups()
            stem = stem if re.fullmatch("[a-zA-Z]", stem) else _text(stem, escape)
            return stem + f"_{{{index.translate(DIGITS)}}}" * bool(index) + primes
        case "mo" | "mn", [sign] if tree[0] == "mo" or re.fullmatch(r"[0-9.]+|[∞𝟏]", sign):
            return LATEX_SIGNS.get(sign, sign)
    return _text(inner[0], escape)


def _text(words: str, escape: Callable[[str], str]) -> str:
    """Ordinary letters go in `\\text`, and each other one stands between those."""
    pieces = re.findall(r"([A-Za-z0-9 .,:;()/+=]+)|(.)", printable(words).replace("\n", "\\n"))
    return "".join(
        rf"\text{{{plain}}}" if plain else _one_letter(other, escape) for plain, other in pieces
    )


def _one_letter(letter: str, escape: Callable[[str], str]) -> str:
    if letter in COMMANDS or letter in "-[]'":
        return f"{{{LATEX_SIGNS.get(letter, letter).strip()}}}"
    if letter.translate(DIGITS) != letter:
        return f"{{}}_{{{letter.translate(DIGITS)}}}"
    return r"{}\_" if letter == "_" else escape(letter)


def for_pdflatex(letter: str) -> str:
    """Its own fonts have ASCII and a few accents. Any other letter is spelt as Python would."""
    parts = unicodedata.normalize("NFD", letter)
    if ord(letter) < 256 and re.fullmatch("[a-zA-Z][\u0300-\u0303\u0308\u0327]", parts):
        return rf"\text{{{letter}}}"
    spelling = letter if letter.isascii() else ascii(letter)[1:-1]
    symbols = (c if c.isalnum() else rf"\symbol{{{ord(c)}}}" for c in spelling)
    return rf"\texttt{{{''.join(symbols)}}}"


def for_markdown(letter: str) -> str:
    """Markdown and MathJax both claim ASCII's punctuation, so its wide twin stands in for it."""
    return rf"\text{{{chr(ord(letter) + 0xFEE0) if letter.isascii() else letter}}}"
