"""Two published catalogues of galaxies: ``python -m validation.galaxies``.

The 511 IRAS galaxies of Drew & Casey (2022) have published posteriors for the same model. The 875
of DustPedia (Clark et al. 2018) have fits of another model (Nersesian et al. 2019), which check
only trends and rough size.
"""

import argparse
import sys
from functools import partial

import numpy as np
import pandas as pd
from astropy.cosmology import Planck15

import credfit as cf
from credfit import sed
from validation.harness import judge
from validation.problem import DATA, data_file
from validation.truth import Truth, on_grid

MOST_OFFSET = 0.3  # of a median, in published sds
IRAS_NAMES = {"T": "tdust", "beta": "beta", "alpha": "alpha", "log_L": "LIR", "peak": "LPeak"}
# The authors' flat priors. Their lower bound on T, the background's, is never approached.
IRAS_RANGES, LAMBDA0 = {"T": (3, 150), "beta": (0.5, 5), "alpha": (0, 6)}, 200
HERSCHEL = ["PACS_100", "PACS_160", "SPIRE_250", "SPIRE_350", "SPIRE_500"]
DUSTPEDIA_PRIORS = {"log_mass": (0, 11), "T": (8, 60), "beta": (0, 4)}


def iras(rows):
    """Wavelengths, fluxes and errors in Jy, redshifts, and the table of published posteriors."""
    table, published = (
        pd.read_csv(data_file(f"drew_casey_iras/iras_sample_{part}.csv")).iloc[rows]
        for part in ("data", "fit_params")
    )
    fluxes, errors = (table.filter(regex=rf"_{kind}\d+$") for kind in "SE")
    wavelengths = [float(name.partition("_S")[2]) for name in fluxes]
    # A non-detection is a flux of 0, and counts. In 36 galaxies, PACS has the filler 0 ± -1000 mJy.
    # The published posteriors are those of 0 ± 1000: leaving the two bands out, as one should,
    # moves the brightest of them by 2.7 sd.
    y, errors = fluxes.to_numpy() / 1000, abs(errors.to_numpy()) / 1000
    return wavelengths, y, errors, table["z"].to_numpy(), published


def iras_truth(row):
    """One galaxy's T, beta and alpha on a grid. Its flux, known to a few percent, is integrated."""
    wavelengths, (y,), (errors,), (z,), _ = iras([row])

    def log_likelihood(T, beta, alpha):
        T, beta, alpha = (value[..., None] for value in (T, beta, alpha))
        shape = sed.greybody(wavelengths, 1.0, T, beta, z, LAMBDA0, alpha) / errors
        precision, overlap = np.vecdot(shape, shape), shape @ (y / errors)
        return overlap**2 / precision / 2 + np.log(np.sqrt(precision) / overlap)

    return on_grid(log_likelihood, IRAS_RANGES, (200, 50, 100)).marginals


def iras_faults(cat, position, row):
    """How the source at ``position`` misses the quadrature of the galaxy in ``row``."""
    return judge(cat.source(position), Truth(iras_truth(row)), ess=0).faults


def iras_offsets(rows=slice(None), **options):
    """A catalogue, and by quantity its medians' offsets in published sds and its widths' ratios."""
    *data, z, published = iras(rows)
    priors = {"flux": cf.priors.LogUniform(1e-4, 1e3), **IRAS_RANGES, "lambda0": LAMBDA0}
    cat = cf.fit_many(sed.greybody, *data, priors=priors, constants={"z": z}, **options).derive(
        log_mass=partial(sed.log_dust_mass, cosmology=Planck15),
        log_L=sed.log_infrared_luminosity,
        peak=sed.peak_wavelength,
    )
    offsets, ratios = {}, {}
    for name, theirs in IRAS_NAMES.items():
        low, median, high = np.quantile(cat[name], [0.16, 0.5, 0.84], axis=1)
        width = (published[f"{theirs}_16th"] + published[f"{theirs}_84th"]).to_numpy()
        offsets[name] = (median - published[f"{theirs}_med"].to_numpy()) / (width / 2)
        ratios[name] = (high - low) / width
    return cat, offsets, ratios


def dustpedia():
    """The table, with CIGALE's columns, and its Herschel fluxes and errors (galaxies, bands)."""
    folder = data_file("dustpedia")
    table = pd.read_csv(folder / "DustPedia_Combined_Photometry_2.2.csv", index_col="name")
    cigale = pd.read_csv(folder / "dustpedia_cigale_results_final_version.csv", index_col="id")
    errors = table[[f"{band}_err" for band in HERSCHEL]].to_numpy()
    # Capitals flag contamination, an artefact or partial coverage.
    flagged = [table[f"{band}_flag"].str.contains("[CAN]", na=False) for band in HERSCHEL]
    usable = (errors > 0) & ~np.transpose(flagged)
    return table.join(cigale), *np.where(usable, [table[HERSCHEL], errors], np.nan)


def herschel_model():
    return sed.through_filters(sed.modified_blackbody, [f"herschel_{band}" for band in HERSCHEL])


def fit_dustpedia(table, y, errors, **options):
    model = herschel_model()
    options |= {"priors": DUSTPEDIA_PRIORS, "constants": {"distance": table["dist"].to_numpy()}}
    return cf.fit_many(model, model.wavelengths, y, errors, ids=table.index, **options)


def beside_cigale(cat, table):
    """For the well-measured galaxies, by quantity: the correlation and the median difference."""
    ours = cat.summary()
    chosen = (ours["log_mass_sd"].to_numpy() < 0.2) & table["Mdust__Msol"].notna().to_numpy()
    found = {}
    for name, theirs in [("log_mass", np.log10(table["Mdust__Msol"])), ("T", table["Tdust__K"])]:
        pair = ours[f"{name}_median"].to_numpy()[chosen], theirs.to_numpy()[chosen]
        found[name] = np.corrcoef(*pair)[0, 1], np.median(np.subtract(*pair))
    return int(chosen.sum()), found


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m validation.galaxies", description=__doc__)
    parser.add_argument("--ess", type=int, default=1000, help="for the IRAS galaxies")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, help="processes (default: all cores)")
    given = parser.parse_args(argv)
    if not DATA.is_dir():
        parser.error(f"the published data are not in {DATA}")
    options = {"seed": given.seed, "workers": given.workers}

    cat, offsets, ratios = iras_offsets(ess=given.ess, **options)
    print(f"IRAS: {cat.converged.sum()} of {len(cat)} converged. Medians, in published sds:\n")
    print(f"| | Mean offset | Rms | Worst | Over {MOST_OFFSET} | Median ratio of widths |")
    print("|---|---|---|---|---|---|")
    failed = not cat.converged.all()
    for name, z in offsets.items():
        over = np.count_nonzero(abs(z) > MOST_OFFSET)
        print(
            f"| {name} | {np.nanmean(z):+.3f} | {np.sqrt(np.nanmean(z**2)):.3f} | "
            f"{np.nanmax(abs(z)):.2f} | {over} | {np.nanmedian(ratios[name]):.3f} |"
        )
    # Without PACS, a long tail can lead toward cold dust, which the published chains weigh wrongly.
    for row in np.flatnonzero((np.abs([*offsets.values()]) > MOST_OFFSET).any(axis=0)).tolist():
        faults = iras_faults(cat, row, row)
        failed |= bool(faults)
        verdict = f"misses quadrature: {faults[0]}" if faults else "agrees with quadrature"
        print(f"- Row {row}, whose T is off by {offsets['T'][row]:+.2f}: credfit {verdict}")

    table, y, errors = dustpedia()
    cat, has_data = fit_dustpedia(table, y, errors, **options), np.isfinite(y).any(axis=1)
    count, found = beside_cigale(cat, table)
    print(
        f"\nDustPedia: of {len(cat)} galaxies, {has_data.sum()} have a usable Herschel flux, and "
        f"{cat.converged.sum()} converged. Beside CIGALE, for {count} well-measured ones:\n"
    )
    for name, (correlation, difference) in found.items():
        print(f"- {name}: correlation {correlation:.3f}, median difference {difference:+.2f}")
    return int(failed or cat.converged[has_data].mean() < 0.995)


if __name__ == "__main__":
    sys.exit(main())
