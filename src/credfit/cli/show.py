"""``credfit show``."""

from argparse import Namespace

import credfit
from credfit.cli.keeping import check_destinations, deliver
from credfit.cli.output import as_json, record_of
from credfit.errors import InputError


def run(arguments: Namespace) -> str:
    check_destinations(arguments)
    result = credfit.load(arguments.file)
    if arguments.output is not None and not hasattr(result, "write"):
        raise InputError(f"--output writes a catalogue's rows, and {arguments.file} holds one fit")
    text = as_json(record_of(result)) if arguments.json else str(result)
    deliver(result, text, arguments)
    return ""
