"""The rows of the tables of cracks, regions, slabs and corrections: each once, in its place on the road."""

import numpy as np
import pandas as pd
import shapely

from crackkit.condition.findings import KIND_NAMES, Findings
from crackkit.condition.geometry import on_the_road, valid_areas, valid_lines
from crackkit.condition.ground import Ground
from crackkit.condition.pci import SEVERITIES
from crackkit.condition.protocols import lengths_by_class
from crackkit.condition.slabs import SLAB_DISTRESSES
from crackkit.distresses import POTHOLE
from crackkit.intervals import merge_ranges


def crack_rows(cracks: pd.DataFrame, found: Findings, ground: Ground, units: pd.DataFrame) -> pd.DataFrame:
    """`geometry` is still in drive coordinates, and neither it nor `road_geometry` is WKB yet."""
    by_class = lengths_by_class(found.pieces, len(cracks))
    cracks = cracks.assign(
        severity=pd.Categorical.from_codes(by_class.argmax(axis=1), SEVERITIES),
        geometry=valid_lines(cracks["geometry"].to_numpy(object)),
        counted_m=by_class.sum(axis=1),
    ).dropna(subset="geometry")
    if not ground.stretches["counted"].all():
        cracks = _drop_repeats(cracks, ground.stretches)
    return _placed(cracks, ground, units)


def region_rows(patterns: pd.DataFrame, found: Findings, ground: Ground, units: pd.DataFrame) -> pd.DataFrame:
    """Like `crack_rows`. A region that runs over several units has the severity of most of its area."""
    areas = found.areas
    by_class = areas.groupby(["pattern", "severity"], as_index=False)["area_m2"].sum().sort_values("area_m2")
    regions = areas.groupby("pattern").agg({"kind": "first", "area_m2": "sum", "quantity": "sum"})
    shapes, parts = found.parts["geometry"].to_numpy(object), found.parts.groupby("pattern").indices
    shapes = np.array([shapely.union_all(shapes[parts[pattern]]) for pattern in regions.index], object)
    regions = regions.assign(
        region_id=patterns["pattern_id"].array[regions.index.to_numpy()],
        kind=KIND_NAMES[regions["kind"]],
        severity=SEVERITIES[by_class.groupby("pattern")["severity"].last()],
        count=regions["quantity"].where(regions["kind"] == POTHOLE),
        crack_length_m=found.pieces.groupby("pattern")["length_m"].sum().reindex(regions.index, fill_value=0),
        geometry=valid_areas(shapes),
    )
    return _placed(regions, ground, units)


def slab_rows(slabs: pd.DataFrame, ground: Ground, units: pd.DataFrame) -> pd.DataFrame:
    """Like `crack_rows`. What is said of a slab's condition is null unless it is rated."""
    severities = {name: np.array([*SEVERITIES, None])[slabs[name].to_numpy(int)] for name in SLAB_DISTRESSES}
    listed = [
        ", ".join(f"{name} {level}" for name, level in zip(severities, row, strict=True) if level) or "none"
        for row in zip(*severities.values(), strict=True)
    ]
    condition = slabs[["pieces", "cracked_across"]].assign(**severities, distresses=listed).astype(object)
    slabs = slabs.assign(
        **condition.where(slabs["rated"].astype(bool), None, axis=0),
        slab_id=np.arange(len(slabs)),
        width_m=slabs["right_m"] - slabs["left_m"],
        area_m2=shapely.area(slabs["geometry"].to_numpy(object)),
        skew_deg=np.degrees(np.arctan((slabs["start_skew"] + slabs["end_skew"]).to_numpy(float) / 2)),
    )
    return _placed(slabs, ground, units).assign(unit=slabs["unit"])


def correction_rows(corrections: pd.DataFrame, ground: Ground, units: pd.DataFrame) -> pd.DataFrame:
    """Those that can be placed, as they lie on today's roads."""
    shown = corrections.dropna(subset="geometry")
    return _placed(
        shown.drop(columns=["unit_id", "section_id", "route", "direction", "lane"], errors="ignore"), ground, units
    )


def pictures_of(shapes: np.ndarray, seen: pd.DataFrame) -> np.ndarray:
    """The frame that answers for the middle of each shape, which is in drive coordinates."""
    boxes = shapely.box(*seen[["along_from_m", "across_from_m", "along_to_m", "across_to_m"]].to_numpy(float).T)
    shape, box = shapely.STRtree(boxes).query(shapely.point_on_surface(shapes))
    images = np.full(len(shapes), None)
    images[shape] = seen["image"].to_numpy(object)[box]
    return images


def _placed(rows: pd.DataFrame, ground: Ground, units: pd.DataFrame) -> pd.DataFrame:
    shapes = rows["geometry"].to_numpy(object)
    along_from, _, along_to, _ = shapely.bounds(shapes).T
    middle = (along_from + along_to) / 2
    stretch = ground.stretch_at(middle)
    unit, sign = ground.cells_of(units)[stretch], ground.stretches["sign"].to_numpy()[stretch]
    measure = ground.place_at(middle) - units["offset"].to_numpy()[unit]
    return rows.assign(
        unit=unit,
        along_from_m=along_from,
        along_to_m=along_to,
        from_m=measure - (middle - along_from),
        to_m=measure + (middle - along_from),
        measure_falls=sign < 0,
        road_geometry=on_the_road(shapes, sign, measure - sign * middle),
    )


def _drop_repeats(cracks: pd.DataFrame, stretches: pd.DataFrame) -> pd.DataFrame:
    """Keep of each crack only the part on ground that its own pass answers for."""
    ranges = merge_ranges(stretches.loc[stretches["counted"], ["along_from_m", "along_to_m"]].to_numpy(), 0.01)
    cracks = cracks.assign(share=cracks["counted_m"] / cracks["length_m"])[cracks["counted_m"] > 0]
    shapes = cracks["geometry"].to_numpy(object, copy=True)
    first, last = np.searchsorted(ranges.ravel(), shapely.bounds(shapes)[:, [0, 2]]).T
    cut = first != last
    boxes = shapely.box(ranges[:, 0], -1e3, ranges[:, 1], 1e3)
    counted = [
        shapely.multipolygons(boxes[low // 2 : (high + 1) // 2])
        for low, high in zip(first[cut], last[cut], strict=True)
    ]
    shapes[cut] = valid_lines(shapely.intersection(shapes[cut], counted))
    share = np.where(cut, cracks["share"], 1)
    kept = cracks.assign(
        geometry=shapes, **{name: cracks[name] * share for name in ("length_m", "area_m2", "mask_area_m2")}
    )
    return kept[shapely.length(shapes) > 0]
