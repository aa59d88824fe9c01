"""A layer of lines from GeoJSON, KML, a GeoPackage, a geodatabase or a shapefile, in any coordinate system."""

import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa
import pyogrio
import shapely

from crackkit.errors import CrackkitError
from crackkit.locate.roads.arcs import m_values_at
from crackkit.typed.headers import heading_key, places_of
from crackkit.typed.tables import Table

_M = "\0M values"  # a column that no file has
_LINES = (shapely.GeometryType.LINESTRING, shapely.GeometryType.MULTILINESTRING)
_SHAPEFILE_LETTERS = 10  # of a heading
_CROSS_STREETS = ("from", "to", "start", "begin", "beg", "end")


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
        with warnings.catch_warnings(action="ignore"):  # pyogrio says that it drops M values, which are read apart
            layer = pd.concat([_features(path, name) for name in _layer_names(path, of_sections)], ignore_index=True)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise CrackkitError(
            f"{path}: it cannot be read as GeoJSON, GeoPackage, KML or a shapefile with its .shx. Export it again."
        ) from error
    except UnicodeDecodeError:
        raise CrackkitError(f"{path}: its text is in an encoding that it does not state. Save it as UTF-8.") from None
    layer.index += 1
    layer = layer[shapely.length(layer.geometry) > 0]
    if layer.empty:
        raise CrackkitError(f"{path}: it holds no lines. Export the roads as lines.")
    if layer.crs is None or not (layer.crs.is_geographic or layer.crs.is_projected):
        raise CrackkitError(f"{path}: no coordinate system is given. Save it with one (a shapefile's .prj).")
    lines = layer.geometry.force_2d().to_crs(4326)
    if not (np.abs(lines.total_bounds) <= [180, 90, 180, 90]).all():
        raise CrackkitError(f"{path}: its coordinates do not fit its coordinate system. Save it with the right one.")
    table = _table(path, pd.DataFrame(layer.drop(columns=["geometry", _M])), headings)
    return Layer(table, pd.Series(lines, dtype=object), np.concatenate(layer[_M].tolist()))


def _layer_names(path: Path, of_sections: bool) -> list[str]:
    names = [name for name, kind in pyogrio.list_layers(path) if re.search("Line|Unknown|Collection", str(kind))]
    names = [name for name in names if ("section" in name.lower()) == of_sections] or names
    if len(names) == 1 or (names and path.suffix.lower() in (".kml", ".kmz")):  # KML's layers are mere folders
        return names
    raise CrackkitError(f"{path}: expected one layer of lines, found {', '.join(names) or 'none'}. Export one.")


def _features(path: Path, name: str) -> geopandas.GeoDataFrame:
    """A layer's attributes, its lines, and the M values of their points."""
    try:
        about, arrow = pyogrio.read_arrow(path, layer=name)
        arrow.validate(full=True)
        column = about["geometry_name"] or "wkb_geometry"
        attributes = arrow.drop_columns(column).to_pandas()
    except (UnicodeDecodeError, pa.ArrowInvalid):  # not UTF-8, and no .cpg says what else: Windows' usual encoding
        attributes = pyogrio.read_dataframe(path, layer=name, read_geometry=False, encoding="cp1252")
        encoding = "cp1252" if path.suffix.lower() in (".shp", ".zip", "") else None  # only a shapefile takes one here
        about, arrow = pyogrio.read_arrow(path, layer=name, columns=[], encoding=encoding)
        column = arrow.column_names[0]
    wkb = arrow[column].to_numpy(zero_copy_only=False)
    try:
        lines = _lines_of(shapely.from_wkb(wkb, on_invalid="ignore"))
        points = shapely.get_coordinates(lines, include_m=True)
        m_values = np.split(points[:, 2], np.cumsum(shapely.get_num_coordinates(lines)))[:-1]
    except NotImplementedError:  # true arcs, which this reader gives as short straights
        lines = _lines_of(shapely.from_wkb(pyogrio.raw.read(path, layer=name, columns=[])[2], on_invalid="ignore"))
        m_values = [
            m_values_at(shapely.get_coordinates(line), own) if line else np.empty(0)
            for line, own in zip(lines, wkb, strict=True)
        ]
    attributes = attributes.assign(**{_M: pd.Series(m_values, dtype=object)})
    return geopandas.GeoDataFrame(attributes, geometry=lines, crs=about["crs"])


def _lines_of(geometries: np.ndarray) -> np.ndarray:
    """What is no line becomes an empty one. KML may group a line with the point of its label."""
    kinds = shapely.get_type_id(geometries)
    lines = np.where(np.isin(kinds, _LINES), geometries, shapely.LineString())
    for index in np.flatnonzero(kinds == shapely.GeometryType.GEOMETRYCOLLECTION):
        parts = shapely.get_parts(shapely.get_parts(geometries[index]))
        lines[index] = shapely.multilinestrings(parts[np.isin(shapely.get_type_id(parts), _LINES)])
    return lines


def _table(path: Path, attributes: pd.DataFrame, headings: Mapping[str, Sequence[str]]) -> Table:
    attributes = attributes.select_dtypes(exclude=["datetime", "datetimetz"])  # such as KML's begin and end
    keys = {heading_key(spelling) for name, others in headings.items() for spelling in (name, *others)}
    whole = {heading: _uncut(heading, keys) for heading in attributes}
    cells = {
        heading: attributes[heading].convert_dtypes().astype("str").fillna("").str.strip()
        for heading in attributes
        if whole[heading] in keys
    }
    # Street files have `from` and `to` for the names of the cross streets.
    named = [
        heading
        for heading in cells
        if whole[heading] in _CROSS_STREETS and cells[heading].str.contains(r"[^\W\d]{3}").mean() > 0.5
    ]
    filled = [heading for heading in cells if (cells[heading] != "").any() and heading not in named]
    places = places_of(
        [whole[heading] for heading in filled], {name: [name, *others] for name, others in headings.items()}
    )
    spelt = {name: filled[place] for name, place in places.items()}
    wanted = pd.DataFrame({name: cells[heading] for name, heading in spelt.items()}, attributes.index)
    texts = attributes.select_dtypes("str").dropna(axis=1, how="all")
    return _Attributes(path, wanted, spelt, "", [heading for heading in texts if heading not in cells])


def _uncut(heading: str, keys: Collection[str]) -> str:
    """The key of a heading, or of the known one that a shapefile has cut to it.

    >>> _uncut("Begin_Poin", {"begin", "beginpoint"})
    'beginpoint'
    """
    key = heading_key(heading)
    longer = sorted(known for known in keys if known.startswith(key))
    return min(longer, key=len) if longer and len(heading) == _SHAPEFILE_LETTERS else key
