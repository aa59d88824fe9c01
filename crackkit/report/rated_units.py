"""Scoring a table of distresses that raters have typed."""

from pathlib import Path

import pandas as pd

from crackkit.condition.pci import score_quantities
from crackkit.condition.typed_distresses import (
    DISTRESS_COLUMNS,
    DISTRESS_HEADINGS,
    distress_rows,
    sum_distresses,
    with_one_joint_seal,
)
from crackkit.distresses import QUANTITY_UNITS
from crackkit.errors import CrackkitError
from crackkit.report.tables import write_table
from crackkit.typed.tables import Table, read_table

_HEADINGS = {
    "unit_id": ["sample_unit", "sample_id"],
    "unit_area_m2": ["area_m2"],
    "slabs": ["unit_slabs", "slab_count", "number_of_slabs", "no_of_slabs", "total_slabs"],
    **DISTRESS_HEADINGS,
}


def score_distresses(path: Path | str, out: Path | str | None = None) -> pd.DataFrame:
    """The ASTM D6433 `pci` and `rating` of each `unit_id` in a table, in the order of the file.

    Its columns are unit_id, distress, severity, quantity, and unit_area_m2 for asphalt or slabs for concrete. The
    result is also written to `out`, in the format of its suffix.
    """
    table = read_table(path, _HEADINGS, required=["unit_id", *DISTRESS_COLUMNS])
    if "unit_area_m2" not in table and "slabs" not in table:
        raise CrackkitError(f"{path}: the units have no size. Add unit_area_m2 for asphalt, or slabs for concrete.")
    if not len(table):
        raise CrackkitError(
            f"{path}: there are no rows under the headings. Give one for each unit, distress and severity."
        )
    unit = table.text("unit_id", required=True)
    area, slabs = (_size(table, column, unit) for column in ("unit_area_m2", "slabs"))
    concrete = slabs > 0
    if "unit_area_m2" in table:
        table.refuse(~concrete & ~(area > 0), "unit_area_m2", "is not an area. Expected square metres, such as 225.")
    if "slabs" in table:
        table.refuse((slabs % 1 > 0) | (~concrete & ~(area > 0)), "slabs", "is not a number of slabs, such as 20.")
    size = slabs.where(concrete, area)
    rows = distress_rows(table, size, concrete).assign(unit=unit)
    covered = rows.groupby(["unit", "distress"])["quantity"].cumsum()
    too_large = rows["distress"].map(QUANTITY_UNITS).isin(["m2", "slabs"]) & (covered > 1.01 * size)
    table.refuse(too_large, "quantity", "makes the distress larger than its unit. Check the unit of each.")
    size = size.groupby(unit, sort=False).first()
    scores = score_quantities(with_one_joint_seal(sum_distresses(rows), size), size).scores
    scores = scores[["pci", "rating"]].reset_index(names="unit_id")
    if out is not None:
        if Path(out).resolve() == table.path.resolve():
            raise CrackkitError(f"{out}: the scores would replace the distresses. Name another file.")
        write_table(scores, out)
    return scores


def _size(table: Table, column: str, unit: pd.Series) -> pd.Series:
    """Each row's unit's, which need be typed only once."""
    typed = table.numbers(column)
    size = typed.groupby(unit).transform("first")
    table.refuse((typed - size).abs() > 1e-3 * size, column, "differs from the unit's first row. Give it one size.")
    return size
