"""A quick share of ``validation.catalogue`` and ``validation.galaxies``, and their references."""

import numpy as np
import pytest

import credfit as cf
from validation import catalogue, galaxies, population_truth
from validation.harness import MOST_ERRORS
from validation.problem import log_normal
from validation.survey_truth import truth_of
from validation.surveys import PRIORS, WAVELENGTHS, dust, from_the_prior
from validation.truth import on_grid


@pytest.mark.parametrize("signal_to_noise", [0.5, 4])
def test_the_nested_rules_agree_with_a_plain_grid(signal_to_noise):
    survey = from_the_prior(50)
    source = abs(survey.truth[:, 0] - np.log(signal_to_noise)).argmin()
    y, errors = survey.y[source], survey.errors[source]

    def log_likelihood(**values):
        points = zip(WAVELENGTHS, y, errors, strict=True)
        return sum(log_normal(flux, dust(at, **values), sd) for at, flux, sd in points)

    found, expected = truth_of(y, errors), on_grid(log_likelihood, PRIORS, 100)
    assert found.log_evidence == pytest.approx(expected.log_evidence, abs=1e-3)
    for name, known in expected.marginals.items():
        own = found.marginals[name]
        assert (own.mean, own.sd) == pytest.approx((known.mean, known.sd), abs=2e-3 * known.sd)


def test_a_populations_moments_are_those_of_its_members():
    hyper, count = np.array([1.2, -0.5, 0.8, 0.3, -0.6]), 400_000
    members = population_truth.members(hyper, *np.random.default_rng(0).normal(size=(2, count)))
    expected = [*members.mean(axis=0), *members.std(axis=0), np.corrcoef(members.T)[0, 1]]
    found = population_truth.moments(hyper)
    np.testing.assert_allclose(found, expected, rtol=MOST_ERRORS * 1.5 / np.sqrt(count))
    np.testing.assert_allclose(population_truth.with_moments(found[:4], -0.6), hyper, atol=1e-5)


def test_a_survey_agrees_with_quadrature():
    assert not list(catalogue.examine(from_the_prior(60), workers=1).faults())


def test_a_survey_fitted_with_the_wrong_errors_is_caught(monkeypatch):
    def truth_of_deeper_data(y, errors):
        return truth_of(y, errors / 1.5)

    monkeypatch.setattr(catalogue, "truth_of", truth_of_deeper_data)
    assert any(
        "wrong" in fault for fault in catalogue.examine(from_the_prior(10), workers=1).faults()
    )


@pytest.mark.usefixtures("shared_data")
def test_the_iras_galaxies_have_their_published_posteriors():
    errors = galaxies.iras(slice(None))[2]
    with_pacs = np.flatnonzero(errors[:, 6] < 1)
    cat, offsets, ratios = galaxies.iras_offsets(with_pacs[::10], seed=0, workers=1)
    assert cat.converged.all()
    # A median's Monte Carlo error is 1.25 sd over the root of the ESS, and a width's 0.96.
    error = 1.25 / np.sqrt(400)
    for name in galaxies.IRAS_NAMES:
        assert abs(offsets[name]).max() < MOST_ERRORS * error
        assert abs(offsets[name].mean()) < MOST_ERRORS * error / np.sqrt(len(cat))
        assert np.median(ratios[name]) == pytest.approx(
            1, abs=MOST_ERRORS * error / np.sqrt(len(cat))
        )


@pytest.mark.usefixtures("shared_data")
def test_the_iras_galaxies_that_differ_from_the_published_ones_agree_with_quadrature():
    rows = [54, 286, 448]
    cat = galaxies.iras_offsets(rows, seed=0, workers=1)[0]
    assert not any(galaxies.iras_faults(cat, position, row) for position, row in enumerate(rows))


@pytest.mark.usefixtures("shared_data")
def test_every_dustpedia_galaxy_gets_a_posterior_or_a_reason():
    table, y, errors = galaxies.dustpedia()
    cat, has_data = (
        galaxies.fit_dustpedia(table, y, errors, seed=0, workers=1),
        np.isfinite(y).any(1),
    )
    assert len(cat) == 875
    assert cat.converged[has_data].mean() >= 0.995
    assert not cat.converged[~has_data].any()
    assert all(bool(text) != good for text, good in zip(cat.problems, cat.converged, strict=True))
    # CIGALE's dust model has another opacity, so only the trend and the rough size must agree.
    correlation, difference = galaxies.beside_cigale(cat, table)[1]["log_mass"]
    assert correlation > 0.9 and abs(difference) < 0.5

    model, summary = galaxies.herschel_model(), cat.summary()
    for source in np.flatnonzero(cat.converged)[::200]:
        priors = galaxies.DUSTPEDIA_PRIORS | {"distance": table["dist"].iloc[source]}
        data = model.wavelengths, y[source], errors[source]
        alone = cf.fit(model, *data, priors=priors, seed=0, ess=400, workers=1).summary()
        for name, (mean, mcse) in alone[["mean", "mcse"]].iterrows():
            row = summary.iloc[source]
            assert abs(row[f"{name}_mean"] - mean) < MOST_ERRORS * np.hypot(
                mcse, row[f"{name}_mcse"]
            )
