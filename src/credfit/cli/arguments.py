"""The command line's options."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from credfit.errors import InputError

_EXAMPLE = """example:
  credfit fit data.csv "m*x + b" --x time --y flux --errors flux_err --prior m=-10,10

exit status: 0 converged, 2 bad input, 3 not converged"""

_REPEATED: dict[str, Any] = {"action": "append", "default": []}
_VALUE_OPTIONS: dict[str, dict[str, Any]] = {
    "--x": {"metavar": "COLUMN", "help": "the formula's x: a name, or a position such as col1"},
    "--y": {"metavar": "COLUMN", "required": True, "help": "the measurements"},
    "--errors": {
        "metavar": "COLUMN|NUMBER",
        "help": "standard deviations of y (default: one unknown value, fitted as scatter)",
    },
    "--prior": {
        "metavar": "NAME=PRIOR",
        "help": "m=-10,10 for a range, m=3 to fix, or m=normal(0,5), lognormal, uniform, "
        "loguniform; once per parameter (default: flat)",
        **_REPEATED,
    },
    "--start": {"metavar": "NAME=VALUE", "help": "a hint for the search", **_REPEATED},
    "--missing": {"metavar": "VALUES", "help": "what stands for no value: -99,bad", **_REPEATED},
    "--keep": {
        "metavar": "NUMBER",
        "type": float,
        "help": "fit this number although it looks like a filler",
        **_REPEATED,
    },
    "--decimal": {"choices": (".", ","), "metavar": "MARK", "help": "the decimal mark, . or ,"},
    "--seed": {"type": int, "help": "makes the run repeatable"},
    "--ess": {"type": int, "help": "the smallest effective sample size wanted (default: 2000)"},
    "--max-seconds": {"metavar": "SECONDS", "type": float, "help": "stop after this time"},
    "--method": {"type": str.lower, "help": "auto (default), metropolis or gibbs"},
    "--workers": {"type": int, "help": "the number of processes for a slow formula"},
}
_OPTION = re.compile(r"-h|--(?:[a-z][a-z_-]*(?:=.*)?)?", re.DOTALL)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        # Slow to import, so it waits until the version is asked for.
        from importlib.metadata import version

        print("credfit", version("credfit"))
        parser.exit()


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="credfit", description="Fit a model to measurements.")
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="print the version")
    fit = parser.add_subparsers(dest="command", required=True).add_parser(
        "fit",
        help="fit a formula to columns of a table",
        description="Fit a formula to columns of a text table.",
        epilog=_EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    fit.add_argument("file", metavar="FILE", type=_path, help="a CSV, TSV or other text table")
    fit.add_argument("formula", metavar="FORMULA", help='in quotes, such as "a*exp(-x/tau)"')
    for option, settings in _VALUE_OPTIONS.items():
        fit.add_argument(option, **settings)
    fit.add_argument(
        "--skip-bad-errors", action="store_true", help="leave out rows whose error is zero or less"
    )
    fit.add_argument(
        "--frequentist",
        action="store_true",
        help="also give the maximum-likelihood fit and its confidence intervals",
    )
    fit.add_argument("--json", action="store_true", help="print the result as JSON")
    arguments, extra = parser.parse_known_args(_shield_minus_signs(words))
    if extra:
        fit.error(
            f"cannot use {' '.join(extra).strip()!r}; check the options' names, put the formula "
            "in quotes, and repeat --prior for each parameter"
        )
    return arguments


def _shield_minus_signs(words: Sequence[str]) -> list[str]:
    """Stop argparse from taking ``-a*x`` or ``-1e30`` for an option."""
    shielded: list[str] = []
    for word in words:
        if not word.startswith("-") or _OPTION.fullmatch(word):
            shielded.append(word)
        elif shielded and shielded[-1] in _VALUE_OPTIONS:
            shielded[-1] += f"={word}"
        else:
            shielded.append(f" {word}")
    return shielded


def _path(word: str) -> Path:
    return Path(word[1:] if word.startswith(" -") else word)
