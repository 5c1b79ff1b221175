"""Runs a subcommand, and turns its outcome into an exit status."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from credfit.cli.arguments import parse_arguments
from credfit.errors import InputError

BAD_INPUT = 2
NOT_CONVERGED = 3
INTERRUPTED = 130
CLOSED_PIPE = 141


def main(words: Sequence[str] | None = None) -> int:
    try:
        arguments = parse_arguments(sys.argv[1:] if words is None else words)
        # Each subcommand is a module whose run() says why its result cannot be trusted, if so.
        reason = import_module(f"credfit.cli.{arguments.command}").run(arguments)
    except InputError as error:
        _complain(str(error))
        return BAD_INPUT
    except BrokenPipeError:
        # Python's last flush would fail too, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return CLOSED_PIPE
    except KeyboardInterrupt:
        _complain("interrupted before there was a result")
        return INTERRUPTED
    if reason:
        _complain(f"not converged: {reason}")
    return NOT_CONVERGED if reason else 0


def _complain(message: str) -> None:
    print("credfit:", " ".join(message.splitlines()), file=sys.stderr)
