"""The network, from the files that agencies keep."""

from pathlib import Path

import numpy as np
import pandas as pd

from crackkit.network.columns import MEASURES, ROUTE, measures_of
from crackkit.network.layers import read_layer
from crackkit.network.measures import follow_m_values, join_routes, spread_measures
from crackkit.network.routes import LINE_COLUMNS, NO_NETWORK, Network
from crackkit.network.sections import read_sections

_HEADINGS = {"route": ROUTE, "name": ["street"], "id": ["section_id", "objectid", "fid"], "one_way": [], **MEASURES}
_ONE_WAY = dict.fromkeys(["yes", "y", "true", "1", "ft"], 1) | dict.fromkeys(["-1", "reverse", "tf"], -1)


def read_network(centrelines: Path | str | None = None, sections: Path | str | None = None) -> Network:
    """Sections alone serve surveys that give their route and chainage; centre lines also place those with GPS."""
    lines, measured = (NO_NETWORK.lines, True) if centrelines is None else _read_lines(Path(centrelines))
    network = Network(lines, NO_NETWORK.sections)
    return network if sections is None else Network(lines, read_sections(Path(sections), network, measured))


def _read_lines(path: Path) -> tuple[pd.DataFrame, bool]:
    """The lines, and whether their measures are the agency's own."""
    table, geometry, m_values = read_layer(path, _HEADINGS, of_sections=False)
    route = pd.Series("line " + geometry.index.astype(str), geometry.index)
    for column in ("id", "name", "route"):
        route = route.mask(table.text(column) != "", table.text(column))
    one_way = table.text("one_way").str.lower().map(_ONE_WAY).fillna(0).astype(int)
    features = pd.DataFrame({"route": route, "one_way": one_way, "geometry": geometry})
    if len(np.unique(m_values)) > 1:
        return follow_m_values(table, features, m_values)[LINE_COLUMNS], True
    if (measures := measures_of(table)) is not None:
        return spread_measures(table, features, *measures)[LINE_COLUMNS], True
    return join_routes(features)[LINE_COLUMNS], False
