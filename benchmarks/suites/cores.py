"""The fits that are slow enough for more cores to matter, on all of them."""

import os
from dataclasses import replace

from benchmarks.fit_contest import names_of, print_warm
from benchmarks.suites import fields, fits

# Only the peer that is fastest on one core runs, since its copies share nothing.
TUNINGS = {
    "fit/much_data": fits.TUNINGS["fit/much_data"]._replace(behind=("blackjax", "emcee-kde")),
    "field/diode": fields.TUNINGS["field/diode"],
}
PROBLEMS, SAMPLERS = names_of(TUNINGS), ["credfit", "blackjax", "nutpie", "emcee-kde"]
CAPTION = """\
Here credfit has its default workers, whose start it pays for. A peer runs a copy on each core, and
adds up their ESS."""


def run(options):
    cores = sorted(os.sched_getaffinity(0))
    title = f"Fits on {len(cores)} cores"
    print_warm(title, CAPTION, TUNINGS, SAMPLERS, replace(options, cores=cores))
