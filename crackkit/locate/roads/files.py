"""The network, from the files that agencies keep."""

from pathlib import Path

import numpy as np
import pandas as pd

from crackkit.locate.roads.chains import simple_lines
from crackkit.locate.roads.columns import MEASURES, ROUTE, measures_of
from crackkit.locate.roads.layers import read_layer
from crackkit.locate.roads.m_values import follow_m_values
from crackkit.locate.roads.measures import ENDS, fill_measures, spread_measures
from crackkit.locate.roads.routes import LINE_COLUMNS, NO_NETWORK, RoadNetwork
from crackkit.locate.roads.sections import read_sections

_HEADINGS = {"route": ROUTE, "name": ["street"], "id": ["section_id", "objectid", "fid"], "one_way": [], **MEASURES}
_ONE_WAY = dict.fromkeys(["yes", "y", "true", "1", "ft"], 1) | dict.fromkeys(["-1", "reverse", "tf"], -1)


def read_network(centrelines: Path | str | None = None, sections: Path | str | None = None) -> RoadNetwork:
    """Sections alone serve surveys that give their route and chainage; centre lines also place those with GPS."""
    lines, measured = (NO_NETWORK.lines, set()) if centrelines is None else _read_lines(Path(centrelines))
    network = RoadNetwork(lines, NO_NETWORK.sections)
    return network if sections is None else RoadNetwork(lines, read_sections(Path(sections), network, measured))


def _read_lines(path: Path) -> tuple[pd.DataFrame, set[str]]:
    """The lines, and the routes whose measures are the agency's own."""
    table, geometry, m_values = read_layer(path, _HEADINGS, of_sections=False)
    route = pd.Series("line " + geometry.index.astype(str), geometry.index)
    for column in ("id", "name", "route"):
        route = route.mask(table.text(column) != "", table.text(column))
    one_way = table.text("one_way").str.lower().map(_ONE_WAY).fillna(0).astype(int)
    features = pd.DataFrame({"route": route, "one_way": one_way, "geometry": geometry})
    if np.isfinite(m_values).any():
        lines = follow_m_values(table, features, m_values)
    else:
        lines = simple_lines(features).assign(from_m=np.nan, to_m=np.nan)
    bare = lines[ENDS].isna().all(axis=1).groupby(level=0).transform("all")
    if bare.any() and (measures := measures_of(table, required=False)) is not None:
        lines = pd.concat([lines[~bare], spread_measures(table, lines[bare], *measures)])
    measured = set(lines["route"][lines[ENDS].notna().any(axis=1)])
    lines = fill_measures(table, lines)
    return lines.assign(street=table.text("name").replace("", None))[LINE_COLUMNS].reset_index(drop=True), measured
