"""How numbers, names and units are written, mostly in TeX: for LaTeX and for mathtext."""

import math
from collections.abc import Sequence

_SPECIAL = {character: "\\" + character for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the \\ that ends a row, LaTeX would take these for its arguments.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_SPECIAL |= {
    letter: f"$\\{name}$"
    for letter, name in zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK.split(), strict=True)
}


def tex_text(text: str) -> str:
    """Text that LaTeX prints as it stands, on one line."""
    return "".join(_SPECIAL.get(character, character) for character in " ".join(text.split()))


def tex_unit(unit: str) -> str | None:
    """A unit between dollar signs; None if astropy does not know it."""
    from astropy.units import Unit

    try:
        return Unit(unit).to_string("latex_inline")
    except ValueError:
        return None


def as_p(p_value: float, least: float = 1e-6) -> str:
    return f"p < {least:.1g}" if p_value < least else f"p = {p_value:.{2 + (p_value > 0.9)}g}"


def last_digit(error: float) -> int:
    """The power of ten of an error's second significant digit."""
    return math.floor(math.log10(float(f"{error:.1e}"))) - 1


def tex_number(value: float, error: float) -> str:
    """``value`` down to the second significant digit of ``error``."""
    (shown,), power = _rounded([value], error)
    return shown + power


def tex_plus_minus(value: float, error: float) -> str:
    (shown, width), power = _rounded([value, error], error)
    return rf"({shown} \pm {width}){power}" if power else rf"{shown} \pm {width}"


def tex_range(low: float, centre: float, high: float) -> str:
    """The centre, and how far above and below it the range ends."""
    sides = high - centre, centre - low
    if not any(sides) or not math.isfinite(centre):
        return tex_number(centre, 0.0)
    known = [side for side in sides if side < math.inf] or [abs(centre)]
    # With a tail on one side, the short side's digits would give the long one far too many.
    (shown, plus, minus), power = _rounded([centre, *sides], max(min(known), max(known) / 100))
    text = f"{shown}^{{+{plus}}}_{{-{minus}}}"
    return f"({text}){power}" if power else text


def _rounded(values: Sequence[float], error: float) -> tuple[list[str], str]:
    """The numbers to one decimal place, and the power of ten that they share."""
    largest = max(map(abs, filter(math.isfinite, values)), default=0.0)
    if 0 < error < math.inf:
        last, largest = last_digit(error), max(largest, error)
    else:  # an exact number keeps the digits that it has, up to ten
        digits, exponent = f"{largest:.9e}".split("e")
        last = int(exponent) - len(digits.rstrip("0")) + 2
        last = min(last, 0) if largest < 1e7 else last
    first = math.floor(math.log10(largest)) if largest else 0
    power = 0 if first >= -3 and last <= 2 else first
    places = power - last
    shown = [f"{round(value / 10.0**power, places) + 0.0:.{max(0, places)}f}" for value in values]
    factor = rf"\times 10^{{{power}}}" if power else ""
    return [text.replace("inf", r"\infty") for text in shown], factor
