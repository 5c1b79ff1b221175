"""Fits from many fields, warm, ranked by credfit's lead."""

from benchmarks.fit_contest import Adaptation, Tuning, names_of, print_warm

SAMPLERS = ["credfit", "blackjax", "nutpie", "emcee-de", "emcee-kde"]
CAPTION = """\
The models and priors are in `benchmarks/field_models.py` and `field_problems.py`. The peers have
each likelihood written by hand, and sample the logarithm of a parameter with a log-uniform prior.
BlackJAX adapts a dense mass inside the compiled program."""
TUNINGS = {
    "field/transit": Tuning(256, 256, 1, Adaptation(100, 0.6)),
    "field/radial_velocity": Tuning(256, 128, 1, Adaptation(100, 0.6), nuts_seconds=0.2),
    "field/rotation_curve": Tuning(256, 256, 1.5, Adaptation(200, 0.8), nuts_seconds=0.3),
    "field/dose_response": Tuning(256, 256, 0.6, Adaptation(200, 0.6)),
    "field/enzyme": Tuning(256, 256, 0.4, Adaptation(100, 0.6)),
    "field/epidemic": Tuning(256, 256, 0.6, Adaptation(100, 0.6)),
    "field/diffraction": Tuning(256, 256, 1, Adaptation(100, 0.6), nuts_seconds=0.2),
    "field/oscillator": Tuning(256, 256, 1, Adaptation(100, 0.6)),
    "field/star_image": Tuning(256, 256, 1.5, Adaptation(100, 0.6)),
    "field/xray_spectrum": Tuning(256, 256, 0.8, Adaptation(100, 0.6)),
    "field/isotherm": Tuning(256, 256, 1, Adaptation(200, 0.8)),
    "field/growth": Tuning(256, 256, 0.6, Adaptation(100, 0.6)),
    "field/pendulum": Tuning(256, 256, 0.2, Adaptation(100, 0.6)),
    "field/spline": Tuning(256, 256, 2, Adaptation(500, 0.6), nuts_seconds=1),
    "field/ring_down": Tuning(12, 32, 4, Adaptation(50, 0.6), nuts_seconds=3),
    "field/diode": Tuning(32, 64, 2),
}
PROBLEMS = names_of(TUNINGS)


def run(options):
    print_warm("Fits from many fields", CAPTION, TUNINGS, SAMPLERS, options, ranked=True)
