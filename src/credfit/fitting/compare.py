"""``cf.compare``."""

from collections.abc import Mapping

from credfit.checks.comparison import difference_in_data
from credfit.errors import InputError
from credfit.problem.measurements import Measurements
from credfit.results.comparison import Comparison
from credfit.results.posterior import Posterior


def compare(posteriors: Mapping[str, Posterior]) -> Comparison:
    """Rank models of the same data, given as ``{name: posterior}``.

    They are ranked by their evidence or, if any has none, by leave-one-out prediction alone.

    Raises:
        InputError: The fits are of different data, or one did not converge.
    """
    if not (isinstance(posteriors, Mapping) and len(posteriors) > 1):
        raise InputError("compare takes a dict of two or more fits, {name: posterior}")
    for name, post in posteriors.items():
        if not (isinstance(name, str) and isinstance(post, Posterior)):
            raise InputError(f"compare takes {{name: posterior}}, and {name!r} is no such entry")
        if not post.converged:
            raise InputError(f"the fit {name!r} did not converge, so it cannot be compared")
    fits = [name for name, post in posteriors.items() if isinstance(post._likelihood, Measurements)]
    for name in fits[1:]:
        one, other = (posteriors[each]._measurements() for each in (fits[0], name))
        if difference := difference_in_data(one, other):
            raise InputError(f"{fits[0]!r} and {name!r} are fits to different data: {difference}")

    notes = []
    evidences = {n: z for n, post in posteriors.items() if (z := post.log_evidence) is not None}
    if lacking := ", ".join(repr(name) for name in posteriors if name not in evidences):
        evidences = {}
        notes.append(
            f"there is no evidence for {lacking}, which needs proper priors and the default method"
        )
    loo = {name: posteriors[name].loo() for name in fits if len(fits) == len(posteriors)}
    if not loo:
        if lacking:
            raise InputError(f"{notes[0]}; and a log likelihood of your own has no points for LOO")
        notes.append("a log likelihood of your own hides its data: be sure that they are the same")
    scores = evidences or {name: result.elpd for name, result in loo.items()}
    names = tuple(sorted(scores, key=scores.__getitem__, reverse=True))
    notes += [f"for LOO of {name!r}, {each.caveat}" for name, each in loo.items() if each.caveat]
    check = posteriors[names[0]].fit_check
    if check is not None and check.verdict == "poor":
        notes.append(f"even {names[0]!r} is a poor fit ({check.evidence()})")
    errors = {name: posteriors[name].log_evidence_error or 0.0 for name in evidences}
    return Comparison(names, evidences, errors, loo, tuple(notes))
