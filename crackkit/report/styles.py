"""The colours with which a GeoPackage opens in QGIS. They are the report's, and QGIS keeps them in the file itself."""

import re
from collections.abc import Iterable
from pathlib import Path

import duckdb
import pyarrow as pa
from lxml.builder import E
from lxml.etree import tostring

from crackkit.distresses import RATINGS

_BY_RATING = {name: name.lower().replace(" ", "-") for name in reversed(RATINGS)} | {"": "unscored"}
_WORST = "CASE WHEN distresses IS NULL THEN '' " + "".join(
    f"WHEN distresses || ',' LIKE '% {level},%' THEN '{level}' " for level in "HML"
)
# The column that colours each layer, each value's colour in the report, the symbol, and its width in mm.
_STYLES = {
    "sections": ("rating", _BY_RATING, "line", 1.6),
    "units": ("rating", _BY_RATING, "line", 1.0),
    "cracks": ("severity", {level: level for level in "LMH"}, "line", 0.3),
    "regions": ("kind", {kind: kind for kind in ("alligator", "block", "patch", "pothole")}, "fill", 0.2),
    "slabs": (_WORST + "ELSE 'none' END", {"none": "good", "L": "L", "M": "M", "H": "H", "": "unscored"}, "fill", 0.2),
    "frames": ("status", {"ok": "faint", "rejected": "very-poor"}, "marker", 1.2),
}
# Smaller things would only hide the ratings until the map is at least this close.
_DETAIL_SCALE = 1000


def styles_of(layers: Iterable[str]) -> dict[str, duckdb.DuckDBPyRelation]:
    """The table `layer_styles`, if any of these layers has a style."""
    css = Path(__file__).with_name("templates").joinpath("report.css").read_text("utf-8")
    colours = dict(re.findall(r"--([\w-]+): (#\w+)", css))
    rows = [
        {"f_table_catalog": "", "f_table_schema": "", "f_table_name": name, "f_geometry_column": "geom"}
        | {"styleName": name, "styleQML": _qml(*_STYLES[name], colours), "styleSLD": "", "useAsDefault": True}
        | {"description": "crackkit", "owner": "", "ui": "", "update_time": ""}
        for name in layers
        if name in _STYLES
    ]
    return {"layer_styles": duckdb.connect().from_arrow(pa.Table.from_pylist(rows))} if rows else {}


def _qml(column: str, names: dict[str, str], symbol: str, size_mm: float, colours: dict[str, str]) -> str:
    categories, symbols = E.categories(), E.symbols()
    for number, (value, name) in enumerate(names.items()):
        categories.append(E.category(value=value, label=value or "No score", symbol=str(number), render="true"))
        options = {"color": colours[name], "line_color": colours[name]}
        options |= {"size": str(size_mm), "outline_style": "no"} if symbol == "marker" else {"line_width": str(size_mm)}
        layer = E.layer(*(E.prop(k=k, v=v) for k, v in options.items()), {"class": f"Simple{symbol.capitalize()}"})
        symbols.append(E.symbol(layer, name=str(number), type=symbol, alpha="0.5" if symbol == "fill" else "1"))
    renderer = E("renderer-v2", categories, symbols, type="categorizedSymbol", attr=column)
    near = {
        "hasScaleBasedVisibilityFlag": str(int(column != "rating")),
        "minScale": str(_DETAIL_SCALE),
        "maxScale": "0",
    }
    return tostring(E.qgis(renderer, near, version="3.22.0"), encoding="unicode")
