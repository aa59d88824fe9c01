"""Inspections in the XML that PAVER imports. It is as two other programs write it: PAVER itself has not read ours."""

from pathlib import Path

import pandas as pd
from lxml import etree

from crackkit.distresses import DISTRESSES
from crackkit.errors import CrackkitError
from crackkit.report.tables import replacing
from crackkit.report.us_units import QUANTITIES
from crackkit.scale import FOOT_M
from crackkit.store.reader import Store

_SCHEMA = {"{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation": "PavementInspectionDataV2.xsd"}
_NO_NETWORK_ID = "1"
# A unit goes whole or not at all, and a PAVER section has one surface.
_UNITS = """
WITH counting AS (
    SELECT survey_id, unit_id FROM latest_units WHERE {chosen} GROUP BY ALL HAVING sum(share) >= 0.5
), ids AS (
    SELECT *, true AS agencys FROM agency_sections
), scored AS (
    SELECT *, sum(area_m2) OVER (PARTITION BY section_id, route, surface) AS alike_m2
    FROM units SEMI JOIN counting USING (survey_id, unit_id) LEFT JOIN ids USING (section_id, route)
)
SELECT survey_id, unit_id, survey_date, section_id, network_id, coalesce(branch_id, route) AS branch_id,
    slabs, seen_area_m2, agencys, CASE
        WHEN crack_pci IS NULL THEN 'that have no score'
        WHEN surface != arg_max(surface, alike_m2) OVER (PARTITION BY section_id, route)
            THEN 'whose section mostly has another surface'
    END AS cause
FROM scored ORDER BY branch_id, section_id, route, direction, lane, from_m
"""
# Version 0.2 wrote pci_distresses only for the units that were inspected.
_DISTRESSES = """
SELECT survey_id, unit_id, distress, severity, quantity_unit, density_pct
FROM (FROM pci_distresses UNION ALL BY NAME FROM distresses ANTI JOIN pci_distresses USING (survey_id, unit_id))
SEMI JOIN latest_units USING (survey_id, unit_id) WHERE density_pct > 0 ORDER BY distress, severity
"""


def write_paver(store: Store, out: Path, chosen: str, us: bool) -> list[str]:
    """A sample for each scored unit that meets the SQL condition. Gives lines that say what was left out."""
    store.keep("latest_units")
    every = store.sql(_UNITS.format(chosen=chosen))
    units, left_out = every[every.cause.isna()], every.groupby("cause").size()
    notes = [f"Left out, units {cause}: {count:,}." for cause, count in left_out.items()]
    if units.empty:
        raise CrackkitError(" ".join(["No unit can be written as a PAVER inspection.", *notes]))
    if len(undated := units[units.survey_date.isna()]):
        raise CrackkitError(f"PAVER inspections need dates. Set `date` in survey.toml of {undated.survey_id.iloc[0]}.")
    ids = units[["network_id", "branch_id", "section_id"]].fillna({"network_id": _NO_NETWORK_ID}).astype("str")
    if len(
        unfit := [name for column in ids for name in ids[column].unique() if "::" in name or not name.isprintable()]
    ):
        raise CrackkitError(
            f"{unfit[0]!r} cannot be part of a PAVER id. Correct it in the sections, or the survey's route."
        )
    if strays := units.agencys.isna().sum():
        notes.append(
            f"{strays:,} units lie in none of your sections, so PAVER will not know their ids. Give --sections."
        )

    if units.agencys.notna().any() and units.network_id.isna().all():
        notes.append(f"The sections have no network_id, so it is written as {_NO_NETWORK_ID}.")

    pid = ids.network_id + "::" + ids.branch_id + "::" + ids.section_id
    size = units.slabs.fillna(units.seen_area_m2 / (FOOT_M**2 if us else 1))
    units = units.assign(pid=pid, size=size, number=pid.groupby(pid).cumcount() + 1)
    found = _quantities(store.sql(_DISTRESSES).merge(units[["survey_id", "unit_id", "slabs", "seen_area_m2"]]), us)
    rows, of_unit = found.to_dict("records"), found.groupby(["survey_id", "unit_id"]).indices
    root = etree.Element("pavementData", _SCHEMA)
    for unit in units.itertuples():
        own = [rows[row] for row in of_unit.get((unit.survey_id, unit.unit_id), [])]
        when = {
            "inspectionDate": f"{unit.survey_date:%m/%d/%Y}",
            "units": "English" if us else "Metric",
            "level": "SAMPLE",
        }
        sample = {
            "inspectedElementID": str(unit.number),
            "size": f"{unit.size:g}",
            "PID": unit.pid,
            "inspectedType": "R",
        }
        sample |= {"noDistresses": str(not own).lower(), "comment": unit.unit_id}
        element = etree.SubElement(etree.SubElement(root, "geospatialInspectionData", when), "inspectedElement", sample)
        distresses = etree.SubElement(etree.SubElement(element, "inspectionData"), "PCIDistresses")
        for row in own:
            code, quantity = str(DISTRESSES[row["distress"]].number), f"{row['quantity']:g}"
            etree.SubElement(
                distresses, "levelDistress", distressCode=code, severity=row["severity"], quantity=quantity, comment=""
            )
    with replacing(out) as draft:
        draft.write_bytes(etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True))
    return notes


def _quantities(rows: pd.DataFrame, us: bool) -> pd.DataFrame:
    """They are taken back from the densities, so that PAVER finds those that we did, whatever share a rater saw."""
    kind = rows.quantity_unit
    size = rows.slabs.fillna(rows.seen_area_m2 / kind.map({"m": FOOT_M, "count": FOOT_M**2}).fillna(1))
    quantity = (
        rows.density_pct
        / 100
        * size
        / kind.map({old: new[1] for old, new in QUANTITIES.items() if us}).fillna(1).astype(float)
    )
    counted = kind.isin(["count", "slabs"])
    return rows.assign(quantity=quantity.round(3).mask(counted, quantity.round().clip(lower=1))).query("quantity > 0")
