"""A layer of lines from GeoJSON, a GeoPackage or a shapefile, in any coordinate system."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import shapely

from crackkit.errors import CrackkitError
from crackkit.typed.tables import Table, heading_key


class _Attributes(Table):
    """Read as a typed table is, with features in the place of lines."""

    def error(self, line: int, problem: str) -> CrackkitError:
        return CrackkitError(f"{self.path}, feature {line}: {problem}")


class Layer(NamedTuple):
    table: Table
    lines: pd.Series  # in WGS 84, by feature number
    m_values: np.ndarray  # of every point of every line; NaN where the file has none


def read_layer(path: Path, headings: Mapping[str, Sequence[str]], *, of_sections: bool) -> Layer:
    """Where a file has several layers of lines, the sections are in the one with "section" in its name."""
    if not path.exists():
        raise CrackkitError(f"{path}: no such file. Check the path.")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Measured")  # M values do come through, by way of Arrow
            names = [name for name, kind in pyogrio.list_layers(path) if "Line" in str(kind) or kind == "Unknown"]
            names = [name for name in names if ("section" in name.lower()) == of_sections] or names
            if len(names) != 1:
                raise CrackkitError(
                    f"{path}: expected one layer of lines, found {', '.join(names) or 'none'}. Export one."
                )
            layer = geopandas.read_file(path, layer=names[0], use_arrow=True, on_invalid="ignore")
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise CrackkitError(
            f"{path}: it cannot be read as GeoJSON, GeoPackage or a shapefile. Export it again."
        ) from error
    layer.index += 1
    layer = layer[layer.geom_type.isin(["LineString", "MultiLineString"]) & (shapely.length(layer.geometry) > 0)]
    if layer.empty:
        raise CrackkitError(f"{path}: it holds no lines. Export the roads as lines.")
    if layer.crs is None or not (layer.crs.is_geographic or layer.crs.is_projected):
        raise CrackkitError(f"{path}: no coordinate system is given. Save it with one (a shapefile's .prj).")
    lines = layer.geometry.force_2d().to_crs(4326)
    if not (np.abs(lines.total_bounds) <= [180, 90, 180, 90]).all():
        raise CrackkitError(f"{path}: its coordinates do not fit its coordinate system. Save it with the right one.")

    present = {heading_key(heading): heading for heading in layer.columns}
    spelt = {
        name: present[key]
        for name, others in headings.items()
        for key in map(heading_key, reversed([name, *others]))
        if key in present
    }
    cells = {
        name: layer[heading].convert_dtypes().astype("str").fillna("").str.strip() for name, heading in spelt.items()
    }
    table = _Attributes(path, pd.DataFrame(cells, layer.index), spelt, ",")
    return Layer(table, pd.Series(lines, dtype=object), shapely.get_coordinates(layer.geometry, include_m=True)[:, 2])
