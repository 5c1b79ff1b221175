"""``credfit population``."""

from argparse import Namespace

import credfit
from credfit.cli.catalogue import run_survey
from credfit.cli.common import words_in
from credfit.cli.formula import parameter_name


def run(arguments: Namespace) -> str:
    roles = {
        role: [parameter_name(name) for name in words_in(getattr(arguments, role))]
        for role in ("population", "shared")
    }
    return run_survey(arguments, credfit.fit_population, freedom=arguments.freedom, **roles)
