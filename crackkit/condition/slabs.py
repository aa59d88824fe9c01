"""A survey's slabs, put in their sample units and rated."""

import numpy as np
import pandas as pd
import shapely

from crackkit.assemble.editing import LooseCracks
from crackkit.assemble.joining import RoadCracks
from crackkit.assemble.regions import holders
from crackkit.assemble.segments import Segments, branches_of
from crackkit.condition.findings import Findings
from crackkit.condition.ground import Ground
from crackkit.condition.pci import SEVERITIES
from crackkit.condition.settings import ScoringSettings
from crackkit.condition.slab_cracking import NONE, SlabCracking, rate_cracking
from crackkit.distresses import PATCH, POTHOLE, SLAB_CRACKING, SLAB_PATCHING
from crackkit.surfaces import PLAIN, REINFORCED

SLAB_DISTRESSES = [*SLAB_CRACKING, *SLAB_PATCHING]
# ASTM D6433: a patch of up to 0.5 m2 is small. Less than the second, over a joint, is the outline's spill.
_SMALL_PATCH_M2, _SPILL_M2 = 0.5, 0.1
# A crack across the slab that keeps within this along the road goes whole to one slab, even on an imaginary joint.
_ONE_SLAB_M = 1.0


def slabs_in_units(slabs: pd.DataFrame, ground: Ground, units: pd.DataFrame, settings: ScoringSettings) -> pd.DataFrame:
    """Each slab once, in the `unit` that holds its middle. It is `rated` if enough of it was seen."""
    start, end = slabs["start_m"].to_numpy(float), slabs["end_m"].to_numpy(float)
    stretch, coverage = ground.stretch_at((start + end) / 2), ground.coverage_between(start, end).round(4)
    unit = ground.cells_of(units)[stretch]
    slabs = slabs.assign(
        stretch=stretch,
        unit=unit,
        place=ground.place_at((start + end) / 2),
        length_m=end - start,
        coverage=coverage,
        rated=coverage >= settings.min_coverage,
        pavement=units["pavement"].to_numpy()[unit],
    )
    counted = ground.stretches["counted"].to_numpy()[stretch] & slabs["pavement"].isin([PLAIN, REINFORCED])
    return slabs[counted].reset_index(drop=True)


def rated(slabs: pd.DataFrame, road: RoadCracks, found: Findings, settings: ScoringSettings) -> pd.DataFrame:
    """Add the fields of `SlabCracking`, and the severity of each size of patch. They mean nothing unless `rated`."""
    loose = LooseCracks.of(road, slabs[["start_m", "end_m"]].to_numpy(float) + np.array([-1, 1]))
    segments = loose.segments.take(loose.pattern < 0)  # nothing is counted in a patch
    ratings, slab = [SlabCracking()] * len(slabs), _slab_of(segments, slabs)
    rows = slabs.to_dict("records")
    for number, own in pd.Series(slab).groupby(slab).indices.items():
        if number >= 0 and (row := rows[number])["rated"]:
            cracks = segments.take(own)
            limits_mm = settings.crack_limits_mm(row["pavement"])
            size_m = complex(row["length_m"], row["right_m"] - row["left_m"])
            squared = branches_of(cracks._replace(ends=_squared(cracks.ends, row)))[0]
            ratings[number] = rate_cracking(squared, size_m, limits_mm, settings.slab_limits_mm)
    slabs = slabs.join(pd.DataFrame(ratings, columns=SlabCracking._fields))
    # Nothing else is counted on a slab that is badly divided.
    return slabs.join(_patches(slabs, found).mask(slabs["divided_slab"] > 0, NONE))


def slab_distresses(slabs: pd.DataFrame) -> pd.DataFrame:
    """A row for each distress of each rated slab: unit, place, distress, severity, and a quantity of 1."""
    rows = slabs[slabs["rated"]].melt(["unit", "place"], SLAB_DISTRESSES, "distress", "severity")
    rows = rows[rows["severity"] != NONE]
    return rows.assign(severity=SEVERITIES[rows["severity"].to_numpy(int)], quantity=1.0)


def with_slab_counts(units: pd.DataFrame, slabs: pd.DataFrame, settings: ScoringSettings) -> pd.DataFrame:
    """Add the `slabs` that are rated in each unit of jointed concrete, and the `reason` if they are too few."""
    own, jointed = slabs[slabs["rated"]], units["pavement"].isin([PLAIN, REINFORCED])
    count = np.bincount(own["unit"], minlength=len(units))
    reason = reason_too_few(own["unit"].to_numpy(int), own, units, settings)
    return units.assign(slabs=pd.Series(count, units.index).where(jointed), reason=units["reason"].fillna(reason))


def reason_too_few(cell: np.ndarray, slabs: pd.DataFrame, cells: pd.DataFrame, settings: ScoringSettings) -> pd.Series:
    """Why the rated slabs, each in a row of `cells`, cannot stand for it; null where they can."""
    rated_m = np.bincount(cell, (slabs["length_m"] / slabs["abreast"]).to_numpy(float), len(cells))
    longest_m = pd.Series(slabs["length_m"].to_numpy(float)).groupby(cell).max().reindex(range(len(cells)))
    # A slab at either end may have its middle in the next unit, or be only part driven.
    enough = rated_m + 2 * longest_m.to_numpy() >= settings.min_coverage * (cells["to_m"] - cells["from_m"])
    reason = "too few joints were seen to rate its slabs; if it is continuously reinforced, give its surface as CRCP"
    return pd.Series(reason, cells.index, dtype="str").where(cells["pavement"].isin([PLAIN, REINFORCED]) & ~enough)


def _slab_of(cracks: Segments, slabs: pd.DataFrame) -> np.ndarray:
    places = cracks.middles
    if len(places):
        (segments, runs, _), order = branches_of(cracks)
        along, chords = segments.middles.real, segments.ends[runs.last, 1] - segments.ends[runs.first, 0]
        extent_m = np.maximum.reduceat(along, runs.first) - np.minimum.reduceat(along, runs.first)
        whole = ((extent_m < _ONE_SLAB_M) & (abs(chords.imag) > 2 * _ONE_SLAB_M))[runs.owner]
        places[order] = np.where(whole, runs.mean(along)[runs.owner], along) + 1j * segments.middles.imag
    return holders(slabs["geometry"].to_numpy(object), places)


def _squared(points: np.ndarray, slab: dict) -> np.ndarray:
    """From the drive to a rectangle of the slab's size, with a corner at 0."""
    start, end = (slab[f"{edge}_m"] + slab[f"{edge}_skew"] * points.imag for edge in ("start", "end"))
    return (points.real - start) / (end - start) * slab["length_m"] + 1j * (points.imag - slab["left_m"])


def _patches(slabs: pd.DataFrame, found: Findings) -> pd.DataFrame:
    """The worst small and the worst large patch in each slab. A hole is a patch that needs making."""
    areas = found.areas[found.areas["kind"].isin([PATCH, POTHOLE])]
    severity = areas["severity"].where(areas["kind"] == PATCH, 2).groupby(areas["pattern"]).max()
    parts = found.parts[found.parts["pattern"].isin(severity.index)]
    shapes, outlines = parts["geometry"].to_numpy(object), slabs["geometry"].to_numpy(object)
    part, slab = shapely.STRtree(outlines).query(shapes, "intersects")
    area_m2 = pd.Series(shapely.area(shapely.intersection(shapes[part], outlines[slab])))
    pieces = area_m2.groupby([slab, parts["pattern"].to_numpy()[part]]).sum().rename_axis(["slab", "pattern"])
    pieces = pieces[(pieces >= _SPILL_M2) | (pieces == pieces.groupby("pattern").transform("max"))].reset_index(
        name="m2"
    )
    pieces["severity"], small = pieces["pattern"].map(severity), pieces["m2"] <= _SMALL_PATCH_M2
    worst = {
        name: pieces[own].groupby("slab")["severity"].max()
        for name, own in zip(SLAB_PATCHING, (small, ~small), strict=True)
    }
    return pd.DataFrame(worst).reindex(slabs.index).fillna(NONE).astype(int)
