"""The subcommands and their arguments."""

import argparse
import re
import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

from credfit.cli import options
from credfit.errors import InputError

_STATUSES = "exit status: 0 converged, 2 bad input, 3 not converged"
_OPTION = re.compile(r"-h|--(?:[a-z][a-z_-]*(?:=.*)?)?", re.DOTALL)


class _Command(NamedTuple):
    purpose: str
    example: str
    groups: dict[str, options.Options]


_SHARED = {
    "parameters": options.PARAMETERS,
    "noise and limits": options.NOISE,
    "the file": options.FILE,
}
_COMMANDS = {
    "fit": _Command(
        "fit a model to columns of a table",
        'data.csv "m*x + b" --x time --y flux --errors flux_err --prior m=-10,10',
        {
            "columns": options.COLUMNS,
            **_SHARED,
            "the run": options.RUN | options.SINGLE_RUN,
            "the result": options.RESULT | options.SAVE,
        },
    ),
    "catalogue": _Command(
        "fit a model to each row of a table of sources",
        "galaxies.csv greybody --band S100=100 S250=250 S500=500 --constant z=redshift \\\n"
        "    --prior flux=0,50 --prior T=5,60 --prior beta=0,4 --output fits.ecsv",
        {
            "columns": options.BANDS,
            **_SHARED,
            "the run": options.RUN | options.STORE,
            "the result": options.TABLE | options.RESULT | options.SAVE,
        },
    ),
    "population": _Command(
        "fit the sources of a table and their distribution together",
        "galaxies.csv greybody --band S100=100 S250=250 S500=500 --population T,beta \\\n"
        "    --prior flux=0,50 --prior T=5,60 --prior beta=0,4 --report population.html",
        {
            "columns": options.BANDS,
            "the population": options.POPULATION,
            **_SHARED,
            "the run": options.RUN,
            "the result": options.TABLE | options.RESULT | options.SAVE,
        },
    ),
    "show": _Command(
        "print a saved result, or make its report",
        "fit.nc --report fit.html",
        {"the result": options.RESULT | options.TABLE},
    ),
}
_VALUE_OPTIONS = {
    option
    for command in _COMMANDS.values()
    for group in command.groups.values()
    for option, settings in group.items()
    if "metavar" in settings
}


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
    commands = parser.add_subparsers(dest="command", required=True)
    for name, command in _COMMANDS.items():
        _describe(commands, name, command, is_chosen=name in words)
    arguments, extra = parser.parse_known_args(_shield_minus_signs(words))
    if extra:
        commands.choices[arguments.command].error(
            f"cannot use {' '.join(extra).strip()!r}; check the options' names, put the formula "
            "in quotes, and repeat --prior for each parameter"
        )
    arguments.as_typed = shlex.join(["credfit", *words])
    return arguments


def _describe(commands: Any, name: str, command: _Command, *, is_chosen: bool) -> None:
    fits = name != "show"
    parser = commands.add_parser(
        name,
        help=command.purpose,
        description=f"{command.purpose.capitalize()}.",
        usage=f"%(prog)s FILE {'MODEL ' * fits}[options]",
        prog=f"credfit {name}",
        epilog=f"example:\n  credfit {name} {command.example}" + f"\n\n{_STATUSES}" * fits,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    if not is_chosen:  # its many options would only slow the start
        return
    tables = "CSV or other text, xlsx, Parquet, ECSV, FITS, VOTable, IPAC, MRT or LaTeX"
    parser.add_argument(
        "file", metavar="FILE", type=_unshielded, help=tables if fits else "as written by --save"
    )
    if fits:
        models = 'a formula in quotes, such as "a*exp(-x/tau)"; model.py:name; or one of cf.sed'
        parser.add_argument("model", metavar="MODEL", type=_unshielded, help=models)
    for title, group in command.groups.items():
        section = parser.add_argument_group(title)
        for option, settings in group.items():
            section.add_argument(option, **settings)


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


def _unshielded(word: str) -> str:
    return word[1:] if word.startswith(" -") else word
