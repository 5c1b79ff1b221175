"""Band fluxes against closed forms, adaptive quadrature and the observatories' tables."""

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Table
from scipy import integrate

import credfit as cf
from credfit import sed
from credfit.sed.quadrature import TOLERANCE

PACS = [f"herschel_pacs_{band}" for band in (70, 100, 160)]
SPIRE = [f"herschel_spire_{band}" for band in (250, 350, 500)]
TRIANGLE = [80.0, 100, 150], [0, 1, 0]


def power_law(wavelength, index):
    return wavelength**-index


def corrections(spectrum, filters, *parameters):
    """Quoted over true flux, a row for each set of parameters."""
    model = sed.through_filters(spectrum, filters, smooth=True)
    columns = [np.asarray(value)[..., None] for value in parameters]
    return model(model.wavelengths, *columns) / spectrum(model.wavelengths, *columns)


def test_the_pacs_colour_corrections(shared_data):
    table = np.loadtxt(
        shared_data / "filters/pacs_colour_corrections.csv", delimiter=",", skiprows=1
    )
    np.testing.assert_allclose(corrections(power_law, PACS, table[:, 0]), table[:, 1:], rtol=0.025)


def test_the_spire_colour_corrections(shared_data):
    stem = shared_data / "filters/spire_colour_corrections"
    table = np.loadtxt(f"{stem}_spectral.csv", delimiter=",")
    found = 1 / corrections(power_law, SPIRE, table[:, 0])
    np.testing.assert_allclose(found, table[:, 1:4], rtol=0.025)
    table = np.loadtxt(f"{stem}_temperature_beta2.csv", delimiter=",")
    found = 1 / corrections(sed.greybody, SPIRE, 1.0, table[:, 0], 2.0)
    np.testing.assert_allclose(found, table[:, 1:4], rtol=0.025)


@pytest.mark.parametrize(("counting", "power"), [("photon", -1), ("energy", -2)])
@pytest.mark.parametrize("reference", [0, -1, lambda w: sed.blackbody(w, 0, 50)])
def test_a_band_flux_is_the_ratio_of_two_integrals(counting, power, reference):
    def signal(spectrum):
        def weighted(w):
            return spectrum(w) * np.interp(w, *TRIANGLE) * w**power

        return integrate.quad(weighted, 80, 150, points=[100])[0]

    standard = reference if callable(reference) else lambda w: w**-reference
    expected = signal(lambda w: sed.greybody(w, 2, 15, 2)) / signal(standard) * standard(105.0)
    band = sed.Filter(*TRIANGLE, counting=counting, reference=reference, at=105)
    for smooth, tolerance in [(True, TOLERANCE), (False, 1e-5)]:
        model = sed.through_filters(sed.greybody, [band], smooth=smooth)
        assert model([105], 2, 15, 2) == pytest.approx([expected], rel=tolerance)


def test_every_named_filter_needs_few_wavelengths():
    rng = np.random.default_rng(0)
    for name in sed.filter_names():
        model = sed.through_filters(sed.greybody, [name])
        (at,) = model.wavelengths
        T, beta = 14388 / at / rng.uniform(0.01, 15, 12), rng.uniform(0, 2.5, 12)
        assert len(model.grid) < 10, name
        assert model.grid_error(1.0, T, beta, flux_at=at) < TOLERANCE, name


def test_a_model_of_ones_own_is_not_taken_to_be_smooth():
    def line(wavelength, centre):
        return 1 + 50 * np.exp(-0.5 * ((wavelength - centre) / 0.3) ** 2)

    centres = np.linspace(130, 190, 7)
    assert sed.through_filters(line, PACS).grid_error(centres) < 1e-3
    assert sed.through_filters(line, PACS, smooth=True).grid_error(centres) > 0.1


def test_a_curve_may_be_in_any_order_and_unit_and_have_sharp_edges():
    edges, response = np.array([90.0, 100, 100, 200, 200, 300]), np.array([0, 0, 1, 1, 0, 0])
    for band in [
        sed.Filter(edges, response),
        sed.Filter((edges[::-1] * u.um).to(u.GHz, u.spectral()), 80 * response[::-1]),
        sed.Filter([200, 100], [1, 1]),
    ]:
        model = sed.through_filters(power_law, [band], smooth=True)
        assert model(model.wavelengths, -1.0) == pytest.approx(100 / np.log(2), rel=1e-4)


def test_every_layout_of_a_batch_gives_the_same_fluxes():
    model = sed.through_filters(sed.greybody, [*SPIRE, 850 * u.um])
    x, T = model.wavelengths, np.array([12.0, 20, 33, 41, 60])
    expected = np.array([model(x, 1.0, each, 2.0) for each in T])
    assert expected[:, 3] == pytest.approx(sed.greybody(850.0, 1.0, T, 2.0))
    np.testing.assert_allclose(model(x, 1.0, T[:, None], 2.0), expected)
    np.testing.assert_allclose(model(x[:, None], 1.0, T, 2.0), expected.T)
    single = model(np.float32(x), 1.0, np.float32(T[:, None]), 2.0)
    assert single.dtype == np.float32
    np.testing.assert_allclose(single, expected, rtol=1e-4)
    flat = sed.through_filters(lambda wavelength, level: level, ["wise_w1", "wise_w2"])
    np.testing.assert_allclose(flat([3.4, 4.6], T[:, None]), np.transpose([T, T]))
    np.testing.assert_allclose(flat([[3.4], [4.6]], T), [T, T])


@pytest.mark.parametrize("x_unit", [1, u.um])
def test_a_fit_through_filters_finds_the_truth(x_unit):
    model = sed.through_filters(sed.modified_blackbody, PACS + SPIRE)
    y = model(model.wavelengths, 7, 18, 1.9, distance=15) * 1000 * u.mJy
    priors = {"log_mass": (4, 11), "T": (8, 50), "beta": (0, 4), "distance": 15}
    x = np.array([70, 100, 160, 250, 350, 500]) * x_unit
    post = cf.fit(model, x, y, 0.03 * y, priors=priors, seed=0, ess=400)
    assert list(post.best.values()) == pytest.approx([7, 18, 1.9], rel=1e-4)


def test_a_file_gives_the_same_filter_as_its_numbers(tmp_path):
    expected = sed.Filter(*TRIANGLE).at
    Table([[8e4, 1e5, 1.5e5] * u.nm, [0, 1.0, 0]], names=["wave", "R"]).write(tmp_path / "f.ecsv")
    assert sed.Filter.read(tmp_path / "f.ecsv").at == pytest.approx(expected)
    for text in ["# a note\n800000 0\n1000000 1\n1500000 0\n", "AA,R\n8e5,0\n1e6,1\n1.5e6,0\n"]:
        (tmp_path / "f.txt").write_text(text)
        assert sed.Filter.read(tmp_path / "f.txt", unit="AA").at == pytest.approx(expected)
        with pytest.raises(cf.InputError, match="unit="):
            sed.Filter.read(tmp_path / "f.txt")


def test_published_files_agree_with_the_named_filters(shared_data):
    folder = shared_data / "filters"
    for name, band in [
        ("twomass_J", sed.Filter.read(folder / "twomass-J.ecsv")),
        (PACS[0], sed.Filter.read(folder / f"{PACS[0]}.par", unit="AA", at=70, reference=-1)),
        (SPIRE[0], sed.Filter.read(folder / f"{SPIRE[0]}.par", unit="AA", at=250, reference=-1)),
    ]:
        read, named = corrections(power_law, [band, name], 3.0)
        assert read == pytest.approx(named, rel=1e-4)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: sed.Filter.named("spire_250"), "Did you mean herschel_spire_250"),
        (lambda: sed.Filter(*TRIANGLE, counting="photons"), "'photon' or 'energy'"),
        (lambda: sed.Filter(*TRIANGLE, reference=-1), "at="),
        (lambda: sed.Filter(*TRIANGLE, at=1e6), "outside its curve"),
        (lambda: sed.Filter([1, 2, 3], [1, 1]), "a response for each"),
        (lambda: sed.Filter([1, 2, 3], [1, np.nan, 1]), "point 2"),
        (lambda: sed.Filter([1, 2, 3], [-3, 0, -3]), "must be positive"),
        (lambda: sed.Filter([2, 2], [1, 1]), "no width"),
        (lambda: sed.through_filters(power_law, []), "empty"),
        (lambda: sed.through_filters(power_law, [-3]), "a band is"),
        (lambda: sed.through_filters(power_law, SPIRE)([500, 350, 250], 1), "in that order"),
        (lambda: sed.through_filters(power_law, SPIRE)([250, 350], 1), "250, 350, 500 µm"),
        (
            lambda: sed.through_filters(lambda w: w * u.W / u.m**4, [2])([2] * u.um),
            "per unit frequency",
        ),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(cf.InputError, match=message):
        mistake()
