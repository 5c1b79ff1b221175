"""The containers of other libraries that serve as an x: tables, dates and sparse matrices."""

import datetime
import sys
from collections.abc import Callable
from typing import Any


def describe(value: Any) -> tuple[str, dict[str, Any]] | None:
    """Its tag, and the plain values that ``BUILDERS[tag]`` makes it from."""
    if _is_a(value, "pandas", "DataFrame"):
        arrays = [column.array for _, column in value.items()]
        return "frame", {"columns": arrays, "names": value.columns, "index": value.index}
    if _is_a(value, "pandas", "Series"):
        return "series", {"values": value.array, "index": value.index, "name": value.name}
    if _is_a(value, "pandas", "Index"):
        levels = [value.get_level_values(level).array for level in range(value.nlevels)]
        return "index", {"levels": levels, "names": list(value.names)}
    if _is_a(value, "pandas", "Categorical"):
        fields = {"codes": value.codes, "categories": value.categories, "ordered": value.ordered}
        return "categories", fields
    if _is_a(value, "pandas.api.extensions", "ExtensionArray"):
        return "column", _column(value)
    if _is_a(value, "astropy.table", "Table"):
        columns = {
            name: (value[name], getattr(value[name], "unit", None)) for name in value.colnames
        }
        return "table", {"columns": columns, "quantities": _is_a(value, "astropy.table", "QTable")}
    if _is_a(value, "scipy.sparse", "sparray") or _is_a(value, "scipy.sparse", "spmatrix"):
        entries = value.tocoo()
        return "sparse", {
            "entries": (entries.data, entries.coords),
            "shape": value.shape,
            "layout": value.format,
            "is_matrix": _is_a(value, "scipy.sparse", "spmatrix"),
        }
    if isinstance(value, datetime.date):
        return "date", {"text": value.isoformat()}
    if isinstance(value, datetime.timedelta):
        return "duration", {"microseconds": value // datetime.timedelta(microseconds=1)}
    if _is_a(value, "astropy.time", "Time") and value.location is None:
        return "time", {"days": (value.jd1, value.jd2), "scale": value.scale, "shown": value.format}
    return None


def _is_a(value: Any, module: str, name: str) -> bool:
    """Without importing the module, which has no instances until someone has."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _column(array: Any) -> dict[str, Any]:
    if zone := getattr(array, "tz", None):
        return {"values": array.tz_convert(None).to_numpy(), "zone": str(zone)}
    if _is_a(array, "pandas.arrays", "PeriodArray"):
        return {"values": array.to_timestamp().to_numpy(), "dtype": str(array.dtype)}
    values = array.to_numpy()
    if values.dtype == object or values.dtype.kind != array.dtype.kind:  # gaps changed its type
        values = array.to_numpy(object, na_value=None)
    return {"values": values, "dtype": str(array.dtype)}


def _as_column(values: Any, dtype: str | None = None, zone: str | None = None) -> Any:
    import pandas as pd

    if str(dtype).startswith("period"):  # pandas 2 takes no bare dates for periods
        values = pd.DatetimeIndex(values)
    column = pd.Series(values, dtype=dtype)
    return (column if zone is None else column.dt.tz_localize("UTC").dt.tz_convert(zone)).array


def _as_categories(codes: Any, categories: Any, ordered: bool) -> Any:
    import pandas as pd

    return pd.Categorical.from_codes(codes, categories, ordered)


def _as_index(levels: list[Any], names: list[Any]) -> Any:
    import pandas as pd

    if len(levels) > 1:
        return pd.MultiIndex.from_arrays(levels, names=names)
    return pd.Index(levels[0], name=names[0])


def _as_series(values: Any, index: Any, name: Any) -> Any:
    import pandas as pd

    return pd.Series(values, index=index, name=name)


def _as_frame(columns: list[Any], names: Any, index: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(dict(enumerate(columns)), index=index).set_axis(names, axis=1)


def _as_table(columns: dict[str, Any], quantities: bool) -> Any:
    from astropy.table import QTable, Table

    units = {name: unit for name, (_, unit) in columns.items() if unit is not None}
    table = Table({name: values for name, (values, _) in columns.items()}, units=units)
    return QTable(table) if quantities else table


def _as_sparse(entries: Any, shape: Any, layout: str, is_matrix: bool) -> Any:
    from scipy import sparse

    kind: Any = sparse.coo_matrix if is_matrix else sparse.coo_array
    return kind(entries, shape=shape).asformat(layout)


def _as_date(text: str) -> datetime.date:
    return (datetime.datetime if "T" in text else datetime.date).fromisoformat(text)


def _as_time(days: tuple[Any, Any], scale: str, shown: str) -> Any:
    from astropy.time import Time

    return Time(*days, format="jd", scale=scale).replicate(format=shown)


BUILDERS: dict[str, Callable[..., Any]] = {
    "frame": _as_frame,
    "series": _as_series,
    "index": _as_index,
    "categories": _as_categories,
    "column": _as_column,
    "table": _as_table,
    "sparse": _as_sparse,
    "date": _as_date,
    "duration": datetime.timedelta,
    "time": _as_time,
}
