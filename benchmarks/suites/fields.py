"""Fits from many fields, warm, ranked by credfit's lead."""

from benchmarks.fit_contest import BLACKJAX, DE, NUTPIE, Adaptation, Tuning, names_of, print_warm

SAMPLERS = ["credfit", "blackjax", "nutpie", "emcee-de", "emcee-kde"]
CAPTION = """\
The models and priors are in `benchmarks/field_models.py` and `field_problems.py`. The peers have
each likelihood written by hand, and sample the logarithm of a parameter with a log-uniform prior.
BlackJAX adapts a dense mass inside the compiled program, and nutpie a low-rank one."""


def tuning(ensemble_seconds, blackjax, nutpie, nuts_seconds, behind, walkers=(256, 256)):
    adaptations = Adaptation(*blackjax), Adaptation(*nutpie)
    return Tuning(*walkers, ensemble_seconds, *adaptations, nuts_seconds, behind=behind)


TUNINGS = {
    "field/transit": tuning(1, (100, 0.6), (200, 0.6), 0.2, BLACKJAX + DE),
    "field/radial_velocity": tuning(1, (100, 0.6), (200, 0.6), 0.2, BLACKJAX + DE, (256, 128)),
    "field/rotation_curve": tuning(1.5, (200, 0.8), (200, 0.8), 0.3, NUTPIE),
    "field/dose_response": tuning(0.6, (200, 0.6), (200, 0.6), 0.1, NUTPIE),
    "field/enzyme": tuning(0.4, (100, 0.6), (100, 0.6), 0.1, NUTPIE),
    "field/epidemic": tuning(0.6, (100, 0.6), (100, 0.6), 0.1, NUTPIE),
    "field/diffraction": tuning(1, (100, 0.6), (200, 0.6), 0.1, BLACKJAX + DE),
    "field/oscillator": tuning(0.8, (100, 0.6), (100, 0.6), 0.1, BLACKJAX + DE),
    "field/star_image": tuning(1.2, (100, 0.6), (200, 0.6), 0.2, BLACKJAX + DE),
    "field/xray_spectrum": tuning(0.6, (200, 0.6), (200, 0.6), 0.1, BLACKJAX + DE),
    "field/isotherm": tuning(1.2, (200, 0.6), (200, 0.8), 0.2, NUTPIE),
    "field/growth": tuning(0.6, (100, 0.8), (100, 0.7), 0.1, NUTPIE),
    "field/pendulum": tuning(0.2, (100, 0.6), (100, 0.6), 0.1, NUTPIE),
    "field/spline": tuning(2, (500, 0.6), (200, 0.6), 0.7, BLACKJAX + DE),
    "field/ring_down": tuning(6, (50, 0.6), (50, 0.6), 4, BLACKJAX + DE, (12, 32)),
    "field/diode": Tuning(32, 64, 2, behind=DE),
}
PROBLEMS = names_of(TUNINGS)


def run(options):
    print_warm("Fits from many fields", CAPTION, TUNINGS, SAMPLERS, options, ranked=True)
