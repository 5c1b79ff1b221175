"""Each option's place in the help, and how argparse takes it."""

from typing import Any

from credfit.cli.settings import number

Options = dict[str, dict[str, Any]]


def _value(metavar: str, text: str, **more: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": text, **more}


def _repeated(metavar: str, text: str, **more: Any) -> dict[str, Any]:
    return _value(metavar, text, **{"action": "append", "default": [], **more})


def _switch(text: str) -> dict[str, Any]:
    return {"action": "store_true", "help": text}


COLUMNS: Options = {
    "--x": _repeated(
        "COLUMN", "the model's x: a name, or a position such as col1; repeat for x1, x2"
    ),
    "--y": _value("COLUMN", "the measurements", required=True),
    "--errors": _value(
        "COLUMN|NUMBER",
        "standard deviations of y (default: those in cells like 2.1±0.3, or else one unknown "
        "value, fitted as scatter); for two bars, see --noise",
    ),
    "--x-errors": _value("COLUMN|NUMBER", "standard deviations of x"),
    "--xy-correlation": _value("COLUMN|NUMBER", "the correlation of each row's two errors"),
    "--x-components": _value(
        "N", "Gaussians in the distribution of the true x", type=int, default=1
    ),
    "--covariance": _value("FILE", "a covariance matrix of y, added to the errors' squares"),
    "--calibration-groups": _value("COLUMN", "says which rows share a calibration factor"),
}
BANDS: Options = {
    "--band": _repeated(
        "FLUX[,ERROR]=X",
        "a band's columns, and its x or its filter: PACS_100=100, S250,E250=herschel_spire_250",
        action="extend",
        nargs="+",
        required=True,
    ),
    "--errors": _value(
        "COLUMN|NUMBER",
        "for bands that name none; {} is the flux column (default: {}_err, e_{} or the like)",
    ),
    "--id": _value("COLUMN", "each source's name"),
    "--constant": _repeated("NAME=COLUMN", "an argument of the model, known for each source"),
    "--drop": _repeated("CONDITION", 'leave out the fluxes that meet it: "{}_flag~C,A,N"'),
}
NOISE: Options = {
    "--noise": _value(
        "NOISE",
        "gaussian, student, outliers, poisson, lognormal, asymmetric or splitnormal, with any "
        'settings: "gaussian(scatter=jitter)", "asymmetric(MINUS,PLUS)"',
        default="gaussian",
    ),
    "--upper-limits": _value("COLUMN", "true where y is an upper limit; none for no such column"),
    "--lower-limits": _value("COLUMN", "likewise for lower limits"),
    "--limit-sigma": _value("N", "limits that have no error are N times the noise", type=number),
    "--limit-confidence": _value("LEVEL", "the same as a confidence, such as 0.95", type=number),
    "--calibration": _value(
        "DEVIATION", "of a factor on the model: 0.05, PACS=0.07,SPIRE=0.05, or a matrix's file"
    ),
}
PARAMETERS: Options = {
    "--prior": _repeated(
        "NAME=PRIOR",
        "m=-10,10 for a range, m=3 to fix, or m=normal(0,5), lognormal, loguniform, periodic, "
        "truncated, tabulated, stats.t(3), a,b=ordered, a,b=jointnormal (default: flat)",
    ),
    "--constraint": _repeated("CONDITION", 'the prior is zero where this is false: "a + b < 1"'),
    "--derive": _repeated("NAME=FORMULA", 'also report a function of the parameters: "k=1/tau"'),
}
FILE: Options = {
    "--where": _repeated("CONDITION", 'use only the rows that meet it: band=V,R or "z<0.1"'),
    "--missing": _repeated("VALUES", "what stands for no value: -99,bad"),
    "--keep": _repeated("NUMBER", "fit this number although it looks like a filler", type=number),
    "--skip-bad-errors": _switch("leave out values whose error is zero or less"),
    "--units": _repeated("[COLUMN=]UNIT", "in place of the file's; by default that of y"),
    "--decimal": _value("MARK", "the decimal mark, . or ,", choices=(".", ",")),
    "--sheet": _value("NAME|NUMBER", "which table of a workbook, FITS file or VOTable"),
}
RUN: Options = {
    "--seed": _value("N", "makes the run repeatable", type=int),
    "--ess": _value("N", "the smallest effective sample size wanted", type=int),
    "--max-seconds": _value("SECONDS", "stop after this time", type=float),
    "--workers": _value(
        "N", "the number of processes (default: all cores, if they help)", type=int
    ),
}
SINGLE_RUN: Options = {
    "--start": _repeated("NAME=VALUE", "a hint for the search"),
    "--method": _value("NAME", "auto (default), metropolis or gibbs", type=str.lower),
    "--frequentist": _switch("also give the maximum-likelihood fit and its confidence intervals"),
}
STORE: Options = {
    "--store": _value("FOLDER", "keep finished sources here, and go on from it if run again"),
}
POPULATION: Options = {
    "--population": _repeated(
        "NAMES", "the parameters whose distribution is fitted: T,beta", required=True
    ),
    "--shared": _repeated("NAMES", "parameters that are common to all sources"),
    "--property": _repeated("NAME=COLUMN,ERROR", "a measured quantity that joins the population"),
    "--freedom": _value("N", "makes the population a Student-t with N degrees", type=number),
}
RESULT: Options = {
    "--json": _switch("print the result as JSON"),
    "--report": _value("FILE", "write a web page with the verdict, the table and plots"),
}
SAVE: Options = {"--save": _value("FILE", "save the result as netCDF, for credfit show or cf.load")}
TABLE: Options = {
    "--output": _value("FILE", "write a row for each source: .csv, .ecsv, .fits or .parquet"),
}
