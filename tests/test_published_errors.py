"""Published data whose errors are more than a standard deviation."""

import astropy.units as u
import numpy as np
import pytest
from astropy.table import QTable, Table
from checks import line
from grids import assert_matches, on_grid
from scipy import integrate, stats

import credfit as cf
from credfit import noise
from validation.problems import measured

HOGG_BOX = {"m": (0, 5), "b": (-400, 400)}


def assert_within_errors(post, published):
    for name, value in published.items():
        column = post.draws[:, post.names.index(name)]
        assert abs(column.mean() - value) < column.std(), name


@pytest.fixture
def hogg(shared_data):
    return np.loadtxt(shared_data / "hogg2010/data_allerr.dat", delimiter="&")[:, 1:]


def test_hoggs_line_with_errors_in_x_and_y(hogg):
    x, y, sd, x_sd, rho = hogg[4:].T
    data = cf.Dataset(x, y, sd, x_errors=x_sd, xy_correlation=rho)
    assert_within_errors(cf.fit(line, data, seed=1), {"m": 2.20, "b": 36})


@pytest.mark.parametrize("settings", [{}, {"centre": "level"}], ids=["around the line", "Hogg's"])
def test_hoggs_bad_points(hogg, settings):
    x, y, sd, x_sd, rho = hogg.T
    data = cf.Dataset(x, y, noise.Outliers(sd, **settings), x_errors=x_sd, xy_correlation=rho)
    post = cf.fit(line, data, priors=HOGG_BOX | dict.fromkeys(settings.values(), (0, 700)), seed=1)
    bad = post.outlier_probability()
    assert list(np.flatnonzero(bad > 0.5) + 1) == [2, 3, 4]
    assert bad[1:4].min() > 0.9
    assert_within_errors(post, {"m": 2.20, "b": 36})


def test_pantheon_with_its_covariance(shared_data):
    z, magnitude, sd = np.loadtxt(shared_data / "pantheon/lcparam_DS17f.txt", usecols=(1, 4, 5)).T
    systematic = np.loadtxt(shared_data / "pantheon/sys_DS17f.txt")[1:].reshape(40, 40)
    nodes, weights = np.polynomial.legendre.leggauss(12)

    def hubble_diagram(z, matter, M):
        cubes = (1 + np.multiply.outer(nodes + 1, z / 2)) ** 3
        terms = (w / np.sqrt(matter * (c - 1) + 1) for w, c in zip(weights, cubes, strict=True))
        return M + 5 * np.log10((1 + z) * z / 2 * sum(terms))

    errors = noise.Gaussian(sd, covariance=systematic)
    post = cf.fit(hubble_diagram, z, magnitude, errors, priors={"matter": (0, 1)}, seed=1)
    row = post.summary().loc["matter"]
    rounding = 0.0005
    assert row["mean"] == pytest.approx(0.297, abs=rounding + 5 * row["mcse"])
    assert row["sd"] == pytest.approx(0.022, abs=rounding + 5 * row["mcse"])
    best = np.array(list(post.best.values()))[:, None]
    assert np.sum(post._likelihood.residuals(best) ** 2) == pytest.approx(39.3, abs=0.05)


def test_firas_with_its_correlations(shared_data):
    table = np.loadtxt(shared_data / "firas/firas_monopole_spec_v1.txt")
    correlation = np.loadtxt(shared_data / "firas/firas_correlation_matrix.txt")
    covariance = correlation * np.outer(table[:, 3], table[:, 3])
    model = measured.firas().model
    errors = noise.Gaussian(covariance=covariance * (u.kJy / u.sr) ** 2)
    y = table[:, 1] * u.MJy / u.sr
    post = cf.fit(model, table[:, 0], y, errors, priors={"temperature": (1, 10)}, seed=1)
    law = stats.multivariate_normal(cov=covariance / 1e6)

    def log_density(temperature):
        return law.logpdf(table[:, 1] - model(table[:, 0], temperature)) - np.log(9)

    assert_matches(post, *on_grid(log_density, [(2.7249, 2.7251)]))
    best = np.array([[post.best["temperature"]]])
    assert np.sum(post._likelihood.residuals(best) ** 2) == pytest.approx(48.8, abs=0.05)


FLUX = u.Unit("cm-2 s-1 TeV-1")


def cut_off_power_law(energy, norm, index, cut):
    return norm * np.exp(-index * np.log(energy / u.TeV) - energy / cut)


def fit_spectrum(data):
    priors = {"norm": (0, 1e-10 * FLUX), "index": (1, 4), "cut": (1 * u.TeV, 100 * u.TeV)}
    return cf.fit(cut_off_power_law, data, priors=priors, seed=1)


def spectrum_on_grid(energy, log_terms, window):
    def log_density(norm, index, cut):
        flux = norm * energy**-index * np.exp(-energy / cut)
        return log_terms(flux).sum(axis=-1) - np.log(1e-10 * 3 * 99)

    return on_grid(log_density, window, 50)


def test_the_crab_with_asymmetric_bars(shared_data):
    table = QTable.read(shared_data / "tables/crab_hess2006.ecsv")
    errors = noise.Asymmetric(minus=table["dnde_errn"], plus=table["dnde_errp"])
    post = fit_spectrum(cf.Dataset(table["e_ref"], table["dnde"], errors))
    energy, y, minus, plus = (
        table[name].value.astype(float) for name in ("e_ref", "dnde", "dnde_errn", "dnde_errp")
    )

    def log_terms(flux):
        z = (flux - y) / np.where(flux > y, plus, minus)
        return np.log(2 / (minus + plus)) + stats.norm.logpdf(z)

    window = [(3.3e-11, 4.2e-11), (2.2, 2.55), (6, 40)]
    assert_matches(post, *spectrum_on_grid(energy, log_terms, window))
    assert_within_errors(post, {"norm": 3.76e-11, "index": 2.39, "cut": 14.3})


def test_rx_j1713_with_its_upper_limit(shared_data):
    table = Table.read(shared_data / "tables/RXJ1713_HESS_2007.dat", format="ascii.ipac")
    columns = table["energy"], table["flux"], table["flux_error"]
    post = fit_spectrum(cf.Dataset(*columns, upper_limits=table["ul"], limit_confidence=0.95))
    energy, y, sd = (np.array(column) for column in columns)

    def log_terms(flux):
        limit = stats.norm.logcdf(y[-1], flux[..., -1:], y[-1] / stats.norm.ppf(0.95))
        return np.concatenate([stats.norm.logpdf(y[:-1], flux[..., :-1], sd[:-1]), limit], axis=-1)

    assert post.points == 28
    window = [(1.8e-11, 2.5e-11), (1.8, 2.25), (7, 50)]
    assert_matches(post, *spectrum_on_grid(energy, log_terms, window))


@pytest.mark.parametrize("rank", [0, 2, 7, 8])
def test_a_dustpedia_galaxy_with_non_detections_and_calibration(shared_data, rank):
    """Bands under three sigma become limits. PACS and SPIRE each have one factor."""
    galaxy = measured.dustpedia(rank)
    x, sd, is_pacs = galaxy.x, galaxy.errors, galaxy.x < 200
    upper = galaxy.y < 3 * sd
    assert upper.any() == (rank > 0)
    y = np.where(upper, 3 * sd, galaxy.y)
    calibration = {True: 0.07, False: 0.055}, is_pacs
    data = cf.Dataset(x, y, sd, upper_limits=upper, calibration=calibration)
    post = cf.fit(galaxy.model, data, priors=galaxy.priors | {"beta": 2}, seed=1)

    def log_density(log_mass, temperature):
        flux, z = galaxy.model(x, log_mass, temperature, 2), np.linspace(-6, 6, 41)
        law = stats.norm(flux * (1 + np.where(is_pacs, 0.07, 0.055) * z[:, None, None, None]), sd)
        terms = np.where(upper, law.cdf(y), law.pdf(y))
        groups = (terms[..., members].prod(axis=-1).T for members in (is_pacs, ~is_pacs))
        integrals = [integrate.trapezoid(group * stats.norm.pdf(z), z).T for group in groups]
        return np.log(integrals).sum(axis=0) - np.log(8 * 55)

    reach = post.draws[:, :2].mean(axis=0) + np.outer([-8, 8], post.draws[:, :2].std(axis=0))
    window = np.clip(reach, [2, 5], [10, 60]).T
    assert_matches(post, *on_grid(log_density, window, 150))
