"""Sample units with their distresses and scores, and the sections that they roll up to."""

import numpy as np
import pandas as pd

from crackkit.condition.findings import Findings, totals
from crackkit.condition.ground import Ground
from crackkit.condition.pci import SEVERITIES, Worksheet, rating_of
from crackkit.condition.protocols import reason_unscored
from crackkit.condition.settings import ScoringSettings
from crackkit.distresses import DISTRESS_OF_KIND, FROM_IMAGES, KINDS, SLAB_PATCHING
from crackkit.locate.roads.routes import SNAP_M
from crackkit.surfaces import CONTINUOUS

_NOT_CRACKS = ("patching", "potholes", *SLAB_PATCHING)
CRACKING = [name for name in FROM_IMAGES if name not in _NOT_CRACKS]
_EXTENTS = {
    (name, severity): f"{name}_{level}_{distress.unit}"
    for name, distress in FROM_IMAGES.items()
    for severity, level in zip(SEVERITIES, ("low", "medium", "high"), strict=True)
    if distress.graded
}
_OF_SLABS = [column for column in _EXTENTS.values() if column.endswith("_slabs")]
_OF_ASPHALT = ["wheel_path_fatigue_m2", *(column for column in _EXTENTS.values() if column not in _OF_SLABS)]
_NEEDING_AREAS = [column for (name, _), column in _EXTENTS.items() if name in ("edge", *_NOT_CRACKS)]
_DISTRESS_CODES = pd.Index(list(FROM_IMAGES)).get_indexer([DISTRESS_OF_KIND[kind] for kind in KINDS])
_SUMMED = ["crack_length_m", "slabs", *_OF_ASPHALT, *_OF_SLABS]


def distresses_of(found: Findings, units: pd.DataFrame) -> pd.DataFrame:
    """Rows of unit, distress, severity and quantity, off the concrete. Cracks in a region count only as its area."""
    lines = found.pieces.loc[found.pieces["pattern"] < 0, ["unit", "kind", "severity", "length_m"]]
    sums = []
    for rows, amount in ((found.areas, "quantity"), (lines, "length_m")):
        named = rows.assign(distress=_DISTRESS_CODES[rows["kind"]])
        sums.append(totals(named, ["unit", "distress", "severity"], amount))
    rows = pd.concat(sums)
    rows = rows[(units["surface"] != "concrete").to_numpy()[rows["unit"]]].sort_values("unit", kind="stable")
    rows["distress"] = np.array(list(FROM_IMAGES))[rows["distress"]]
    rows = rows.assign(severity=SEVERITIES[rows["severity"]]).reset_index(drop=True)
    return rows[["unit", "distress", "severity", "quantity"]]


def survey_units(units: pd.DataFrame, ground: Ground, settings: ScoringSettings) -> pd.DataFrame:
    """Add how much of each unit was seen, where in the drive, and why it cannot be scored if it cannot."""
    seen_m2, coverage = ground.seen_in(units)
    length = units["to_m"] - units["from_m"]
    reason = reason_unscored(coverage, units["surface"], settings)
    reason = reason.mask(units["pavement"] == CONTINUOUS, "D6433 does not score continuously reinforced concrete")
    if len(units) > 1:
        reason = reason.mask(reason.isna() & (length < SNAP_M), "a sliver, too short to score")

    stretches = ground.stretches.assign(unit=ground.cells_of(units))
    stretches["used_m"] = (stretches["end"] - stretches["start"]) * stretches["coverage"] * stretches["counted"]
    passes = stretches.groupby(["unit", "pass_number"]).agg(
        {"along_from_m": "min", "along_to_m": "max", "used_m": "sum"}
    )
    main_pass = passes.loc[passes.groupby("unit")["used_m"].idxmax(), ["along_from_m", "along_to_m"]]
    repeated_m = np.bincount(stretches["unit"], (stretches["end"] - stretches["start"]) * stretches["repeat"])
    return units.join(main_pass.droplevel("pass_number")).assign(
        area_m2=length * ground.lane_width_m - ground.verge_in(units),
        seen_area_m2=seen_m2,
        coverage=coverage,
        reason=reason,
        driven_twice=repeated_m > 1,
    )


def with_extents(units: pd.DataFrame, found: Findings, distresses: pd.DataFrame, areas_known: bool) -> pd.DataFrame:
    """Add how much of each distress the images show. What was not seen, or not looked for, is null."""
    extents = distresses.pivot(index="unit", columns=["distress", "severity"], values="quantity")
    extents = extents.reindex(index=units.index, columns=list(_EXTENTS)).set_axis(list(_EXTENTS.values()), axis=1)
    extents["crack_length_m"] = np.bincount(found.pieces["unit"], found.pieces["length_m"], len(units))
    extents["wheel_path_fatigue_m2"] = np.bincount(found.areas["unit"], found.areas["wheel_path_m2"], len(units))
    extents = extents.fillna(0).where(units["seen_area_m2"] > 1e-3, axis=0)
    concrete = units["surface"] == "concrete"
    extents.loc[concrete, _OF_ASPHALT] = extents.loc[~(units["slabs"] > 0), _OF_SLABS] = np.nan
    # The mean distance between cracks across the road, taken from their length so that a broken one counts once.
    pieces = found.pieces[~found.pieces["lengthwise"] & (found.pieces["pattern"] < 0)]
    across_m = np.bincount(pieces["unit"], pieces["across_extent_m"], len(units))
    extents["crack_spacing_m"] = (units["seen_area_m2"] / across_m).where(concrete & (across_m > 0))
    return units.join(extents if areas_known else extents.assign(**dict.fromkeys(_NEEDING_AREAS, np.nan)))


def with_scores(units: pd.DataFrame, cracks_only: Worksheet, full: Worksheet, inspected: list[int]) -> pd.DataFrame:
    deducts, basis = full.deducts, np.where(full.scores.index.isin(inspected), "inspected", "images")
    return units.join(
        [
            cracks_only.scores.drop(columns="rating").rename(columns={"pci": "crack_pci"}),
            full.scores[["pci", "rating"]].assign(pci_rating=full.scores["rating"], pci_basis=basis),
        ]
    ).assign(
        main_distress=_main_distress(deducts, "unit"),
        beyond_curve=units.index.isin(deducts["unit"][deducts["beyond_curve"]]),
    )


def roll_up(units: pd.DataFrame, deducts: pd.DataFrame, lane_width_m: float) -> pd.DataFrame:
    """A row for each section that the drive entered. Its scores are the area-weighted means of its units' scores."""
    groups = units.groupby("span")
    sections = (
        groups.nth(0).set_index("span").assign(from_m=groups["span_from_m"].first(), to_m=groups["span_to_m"].first())
    )

    def total(values: pd.Series) -> pd.Series:
        return values.groupby(units["span"]).sum()

    not_entered_m = sections["to_m"] - sections["from_m"] - total(units["to_m"] - units["from_m"])
    area = total(units["area_m2"]) + not_entered_m * lane_width_m
    scored_m2 = total(units["area_m2"].where(units["crack_pci"].notna()))
    means = {score: (total(units[score] * units["area_m2"]) / scored_m2).round(1) for score in ("crack_pci", "pci")}
    unit = units.loc[deducts["unit"]]
    weighted = deducts.assign(span=unit["span"].to_numpy(), deduct=deducts["deduct"] * unit["area_m2"].to_numpy())
    sections[_SUMMED] = groups[_SUMMED].sum(min_count=1)
    by_pavement = units.groupby(["span", "pavement", "surface"], as_index=False)["area_m2"].sum()
    most = by_pavement.sort_values("area_m2", kind="stable").groupby("span").last()
    sections[["pavement", "surface"]] = most[["pavement", "surface"]]
    sections["crack_spacing_m"] = groups["crack_spacing_m"].median()
    other_surface = sections["reason"].where(sections["surface"] != "asphalt")
    return sections.assign(
        **means,
        rating=rating_of(means["pci"]),
        pci_rating=rating_of(means["pci"]),
        pci_basis=groups["pci_basis"].min(),  # "images" sorts before "inspected"
        reason=other_surface.fillna("none of its units has a score").where(means["crack_pci"].isna()),
        main_distress=_main_distress(weighted, "span"),
        area_m2=area,
        seen_area_m2=groups["seen_area_m2"].sum(),
        coverage=(total(units["coverage"] * units["area_m2"]) / area).round(4),
        unit_count=groups.size(),
        scored_area_m2=scored_m2,
    )


def _main_distress(deducts: pd.DataFrame, key: str) -> pd.Series:
    """The distress whose deducts sum to the most."""
    sums = totals(deducts, [key, "distress"], "deduct")
    return sums.sort_values("quantity", kind="stable").groupby(key)["distress"].last()
