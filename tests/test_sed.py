"""Thermal spectra against astropy's blackbody, root finding and quadrature."""

import pickle
import subprocess
import sys
from functools import partial

import astropy.units as u
import numpy as np
import pytest
from astropy.cosmology import WMAP9, FlatLambdaCDM, Planck18
from astropy.modeling.physical_models import BlackBody
from scipy import integrate, optimize

import credfit as cf
from credfit import sed
from credfit.problem.dual import SEED, Dual
from credfit.sed.thermal import Shape

BANDS = np.array([70.0, 100, 160, 250, 350, 500])
WIDE = np.geomspace(3, 3e5, 40)
SHAPES = [{}, {"lambda0": 200.0}, {"alpha": 2.0}, {"lambda0": 120.0, "alpha": 2.5}]


def per_mass(rest, T, beta, lambda0=None, alpha=None):
    """κ B times the share that escapes, in Jy m² / kg, written out slowly."""
    planck = BlackBody(T * u.K)

    def thermal(rest):
        depth = 1e-30 if lambda0 is None else (lambda0 / rest) ** beta
        radiance = planck(rest * u.um).to_value(u.Jy / u.sr)
        return 0.192 * (350 / rest) ** beta * -np.expm1(-depth) / depth * radiance

    if alpha is None:
        return thermal(rest)

    def slope(at):
        return np.log(thermal(at * 1.0001) / thermal(at / 1.0001)) / (2 * np.log(1.0001))

    joint = optimize.brentq(lambda at: slope(at) - alpha, 500 / T, 14000 / T)
    return np.where(rest < joint, thermal(joint) * (rest / joint) ** alpha, thermal(rest))


@pytest.mark.parametrize("T", [10.0, 300.0, 5772.0])
def test_a_blackbody_is_astropys(T):
    expected = (BlackBody(T * u.K)(WIDE * u.um) * 1e-12 * u.sr).to_value(u.Jy)
    np.testing.assert_allclose(sed.blackbody(WIDE, -12, T), expected, rtol=1e-11)
    np.testing.assert_allclose(sed.blackbody(WIDE, -12, 3 * T, z=2), expected, rtol=1e-11)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("z", [0.0, 2.5])
def test_a_modified_blackbody_is_mass_times_opacity_times_planck(shape, z):
    scale = ((1 + z) * 1e8 * u.Msun / (40 * u.Mpc) ** 2).to_value("kg / m2")
    expected = scale * per_mass(WIDE / (1 + z), 32.0, 1.7, **shape)
    found = sed.modified_blackbody(WIDE, 8, 32.0, 1.7, z, distance=40, **shape)
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_the_power_law_joins_on_for_any_plausible_parameters():
    rng = np.random.default_rng(0)
    T, beta, alpha, lambda0 = rng.uniform([5, 0, 0, 5], [200, 5, 8, 2000], (5000, 4)).T
    lambda0[::2] /= 20
    for opaque in (None, lambda0):
        shape = Shape(T, beta, lambda0=opaque)
        at = shape.with_slope(alpha)
        slope = (shape.log(at * np.exp(1e-4)) - shape.log(at * np.exp(-1e-4))) / 2e-4
        np.testing.assert_allclose(slope, alpha, atol=1e-5)


@pytest.mark.parametrize("cosmology", [None, WMAP9, FlatLambdaCDM(70, 0.3)])
def test_the_distance_follows_from_the_redshift(cosmology):
    z = np.array([1e-5, 0.003, 0.4, 2.2, 9.0])[:, None]
    distance = (cosmology or Planck18).luminosity_distance(z).value
    found = sed.modified_blackbody(BANDS, 8, 40, 2, z, cosmology=cosmology)
    expected = sed.modified_blackbody(BANDS, 8, 40, 2, z, distance)
    np.testing.assert_allclose(found, expected, rtol=3e-6)


def test_without_a_distance_there_is_no_mass():
    with pytest.raises(cf.InputError, match="needs a distance"):
        sed.modified_blackbody(BANDS, 8, 20, 2)
    with np.errstate(all="ignore"):
        found = sed.modified_blackbody(250.0, 8, 20, 2, z=np.array([-1e-4, 0, 0.1]))
    assert np.isfinite(found).tolist() == [False, False, True]
    with pytest.raises(cf.InputError, match="one of astropy's"):
        sed.modified_blackbody(BANDS, 8, 20, 2, z=1, cosmology="WMAP9")


@pytest.mark.parametrize("shape", SHAPES)
def test_a_greybody_and_its_dust_mass_give_back_the_modified_blackbody(shape):
    dust = {"T": 25.0, "beta": 1.6, "z": 1.2, **shape}
    assert sed.greybody(850.0, 0.004, **dust, flux_at=850) == pytest.approx(0.004)
    log_mass = sed.log_dust_mass(0.03, **dust)
    expected = sed.greybody(WIDE, 0.03, **dust)
    np.testing.assert_allclose(sed.modified_blackbody(WIDE, log_mass, **dust), expected, rtol=1e-10)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("T", [6.0, 35.0, 150.0])
def test_the_luminosity_and_the_peak_are_those_of_the_spectrum(shape, T):
    rest = np.geomspace(8, 1000, 20001)
    spectrum = per_mass(rest, T, 1.8, **shape)
    power = -integrate.simpson(spectrum, x=(rest * u.um).to_value(u.Hz, u.spectral()))
    expected = (4 * np.pi * 1e7 * u.Msun * power * u.Unit("Jy Hz m2 / kg")).to_value(u.Lsun)
    found = 10 ** sed.log_infrared_luminosity(7, T, 1.8, **shape)
    assert found == pytest.approx(expected, rel=1e-3 if "alpha" in shape else 1e-7)
    peak = sed.peak_wavelength(T, 1.8, shape.get("lambda0"))
    assert peak == pytest.approx(rest[spectrum.argmax()], rel=np.log(rest[1] / rest[0]))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", sed.MODELS)
def test_single_precision_is_kept_and_does_not_overflow(name, shape):
    rng = np.random.default_rng(1)
    low, high = [0, 3, 0, 0.01], [1, 300, 4, 8]
    amplitude, T, beta, z = rng.uniform(low, high, (300, 4)).astype(np.float32).T[..., None]
    given = {"T": T, "z": z} | {
        "blackbody": {"log_solid_angle": -20 * amplitude},
        "greybody": {"flux": amplitude, "flux_at": 2000, "beta": beta, **shape},
        "modified_blackbody": {"log_mass": 12 * amplitude, "beta": beta, **shape},
    }[name]
    single = sed.MODELS[name](WIDE.astype(np.float32), **given)
    double = sed.MODELS[name](WIDE, **{key: np.float64(value) for key, value in given.items()})
    assert single.dtype == np.float32 and single.shape == (300, 40)
    np.testing.assert_allclose(single, double, rtol=1e-4, atol=1e-30)


def test_a_fixed_parameter_does_not_widen_single_precision():
    bands, varied = BANDS.astype(np.float32), np.float32([[1.0], [2.0]])
    for shape in SHAPES:
        assert sed.greybody(bands, varied, 20.0, 2.0, 0.5, **shape).dtype == np.float32
        assert sed.modified_blackbody(bands, varied, 20.0, 2.0, 0.5, **shape).dtype == np.float32


@pytest.mark.parametrize("through_filters", [False, True])
def test_dual_numbers_give_the_derivatives(through_filters):
    model, x = partial(sed.modified_blackbody, z=0.3), BANDS
    if through_filters:
        model = sed.through_filters(model, ["wise_w4", "herschel_pacs_160", 850])
        x = model.wavelengths
    point = {"log_mass": 8.0, "T": 30.0, "beta": 1.8, "lambda0": 150.0, "alpha": 2.0}
    duals = {n: Dual(np.full((2, 1), point[n]), {i: SEED}) for i, n in enumerate(point)}
    found = model(x, **duals).derivatives
    for i, (name, value) in enumerate(point.items()):
        above, below = (model(x, **point | {name: value + step}) for step in (1e-5, -1e-5))
        np.testing.assert_allclose(found[i][0], (above - below) / 2e-5, rtol=1e-5, atol=1e-10)


def test_quantities_are_converted_and_wrong_ones_named():
    expected = sed.modified_blackbody(BANDS, 8, 20, 2, distance=3, lambda0=100)
    found = sed.modified_blackbody(
        (BANDS * u.um).to(u.GHz, u.spectral()), 8, 2e4 * u.mK, 2,
        distance=3000 * u.kpc, lambda0=0.1 * u.mm, kappa=1.92 * u.cm**2 / u.g,
    )  # fmt: skip
    np.testing.assert_allclose(found.to_value(u.Jy), expected)
    assert sed.peak_wavelength(20 * u.K).unit == u.um
    with pytest.raises(cf.InputError, match="T is in m, which cannot be converted to K"):
        sed.blackbody(BANDS, 0, 20 * u.m)


@pytest.mark.parametrize(
    ("x", "y_unit", "T_unit"),
    [(BANDS, u.mJy, 1), (BANDS * 1e3 * u.nm, u.mJy, 1), (BANDS, u.mJy, u.K), (BANDS * u.um, 1, 1)],
    ids=["y", "x and y", "y and T", "x"],
)
def test_a_fit_gives_the_same_mass_in_any_units(x, y_unit, T_unit):
    flux = sed.modified_blackbody(BANDS, 7.5, 24, 2, distance=20)
    y = flux if y_unit == 1 else (flux * u.Jy).to(y_unit)
    priors = {"log_mass": (3, 12), "T": (10 * T_unit, 60 * T_unit), "beta": 2}
    priors["distance"] = 20 if T_unit == 1 else 2e4 * u.kpc
    post = cf.fit(sed.modified_blackbody, x, y, 0.02 * y, priors=priors, seed=0, ess=400)
    assert post.best["log_mass"] == pytest.approx(7.5, abs=1e-4)
    post = post.derive(log_L=sed.log_infrared_luminosity, peak=sed.peak_wavelength)
    assert post.best["log_L"] == pytest.approx(sed.log_infrared_luminosity(7.5, 24, 2), abs=1e-4)


def test_derived_quantities_heed_what_the_fit_fixed():
    fixed = {"beta": 1.5, "z": 2.0, "alpha": 2.0, "lambda0": 100.0, "flux_at": 500.0}
    fixed["distance"] = 9000.0
    y = sed.greybody(BANDS, 0.05, 45, **fixed)
    priors = {"flux": (0, 1), "T": (10, 90), **fixed}
    post = cf.fit(sed.greybody, BANDS, y, 0.05 * y, priors=priors, seed=0, ess=400)
    post = post.derive(log_mass=sed.log_dust_mass, log_L=sed.log_infrared_luminosity)
    log_mass = sed.log_dust_mass(post["flux"], post["T"], **fixed)
    np.testing.assert_allclose(post["log_mass"], log_mass)
    expected = sed.log_infrared_luminosity(log_mass, post["T"], 1.5, 100.0, 2.0)
    np.testing.assert_allclose(post["log_L"], expected)


def test_a_model_travels_to_a_worker():
    model = sed.through_filters(sed.greybody, ["herschel_spire_250"])
    assert pickle.loads(pickle.dumps(model))([250], 1, 20, 2) == model([250], 1, 20, 2)


def test_plain_use_loads_numpy_only():
    code = (
        "import sys, credfit as cf\n"
        "model = cf.sed.through_filters(cf.sed.modified_blackbody, ['herschel_pacs_160'])\n"
        "model(model.wavelengths, 8, 20, 2, distance=10, alpha=2)\n"
        "sys.exit(any(name in sys.modules for name in ('scipy', 'astropy', 'pandas')))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
