"""Everyday fits, warm: only imports and compilation are left out."""

from benchmarks.fit_contest import DE, NUTPIE, Adaptation, Tuning, names_of, print_warm

EMCEE = ["emcee-de", "emcee-kde", "emcee-default"]
SELF_TUNING, PRETUNED = ["blackjax", "nutpie", *EMCEE], ["blackjax-pretuned"]
SAMPLERS = ["credfit", *SELF_TUNING, *PRETUNED]
GROUPS = {
    "Fastest peer that tunes itself": SELF_TUNING,
    "Fastest peer tuned in advance": PRETUNED,
    "emcee's best move": EMCEE,
}
CAPTION = """\
`blackjax` adapts a dense mass inside the compiled program. `blackjax-pretuned` is tuned in advance:
it is handed the true posterior covariance and the best step size, and has no warm-up."""
TUNINGS = {
    "fit/line": Tuning(
        256, 256, 0.5, Adaptation(100, 0.7), Adaptation(200, 0.7), 0.1, 1.1, 1.5, behind=NUTPIE
    ),
    "fit/peak": Tuning(
        128, 256, 1, Adaptation(100, 0.6), Adaptation(100, 0.6), 0.1, 1.2, behind=NUTPIE
    ),
    "fit/blackbody": Tuning(
        256, 128, 1, Adaptation(100, 0.7), Adaptation(200, 0.8), 0.3, 0.3, 3, False, NUTPIE
    ),
    "fit/exponentials": Tuning(
        256, 128, 1, Adaptation(500, 0.5), Adaptation(100, 0.6), 0.1, 1.1, behind=NUTPIE
    ),
    "fit/four_peaks": Tuning(
        32, 256, 5, Adaptation(500, 0.5), Adaptation(200, 0.6), 0.4, 1.4, 2, behind=NUTPIE + DE
    ),
    "fit/ten_peaks": Tuning(
        66, 256, 3, Adaptation(500, 0.5), Adaptation(200, 0.6), 1.5, 1.1, 2, behind=DE
    ),
    "fit/much_data": Tuning(
        12, 64, 4, Adaptation(100, 0.5), Adaptation(100, 0.6), 2, 1.2, 2, behind=DE
    ),
}
PROBLEMS = names_of(TUNINGS)


def run(options):
    print_warm("Fits, warm", CAPTION, TUNINGS, SAMPLERS, options, groups=GROUPS)
