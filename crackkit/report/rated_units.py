"""Scoring a table of distresses that raters have typed."""

from pathlib import Path

import pandas as pd

from crackkit.condition.pci import score_quantities
from crackkit.condition.typed_distresses import DISTRESS_COLUMNS, DISTRESS_HEADINGS, distress_rows, sum_distresses
from crackkit.distresses import QUANTITY_UNITS
from crackkit.errors import CrackkitError
from crackkit.report.tables import write_table
from crackkit.typed.tables import read_table


def score_distresses(path: Path | str, out: Path | str | None = None) -> pd.DataFrame:
    """The ASTM D6433 `pci` and `rating` of each `unit_id` in a table, in the order of the file.

    Its columns are unit_id, unit_area_m2, distress, severity and quantity (m, m2 or a count). The result is also
    written to `out`, in the format of its suffix.
    """
    headings = {"unit_id": ["sample_unit", "sample_id"], "unit_area_m2": ["area_m2"], **DISTRESS_HEADINGS}
    table = read_table(path, headings, required=["unit_id", "unit_area_m2", *DISTRESS_COLUMNS])
    if not len(table):
        raise CrackkitError(
            f"{path}: there are no rows under the headings. Give one for each unit, distress and severity."
        )
    unit, typed_area = table.text("unit_id", required=True), table.numbers("unit_area_m2")
    area = typed_area.groupby(unit).transform("first")
    table.refuse(~(area > 0), "unit_area_m2", "is not an area. Expected square metres, such as 225.")
    table.refuse(
        (typed_area - area).abs() > 1e-3 * area,
        "unit_area_m2",
        "differs from the unit's first row. Give it one area.",
    )
    rows = distress_rows(table, area).assign(unit=unit)
    covered = (
        rows.groupby(["unit", "distress"])["quantity"].cumsum().where(rows["distress"].map(QUANTITY_UNITS) == "m2")
    )
    table.refuse(covered > 1.01 * area, "quantity", "makes the distress larger than its unit. Check the unit of each.")
    scores = score_quantities(sum_distresses(rows), area.groupby(rows["unit"], sort=False).first()).scores
    scores = scores[["pci", "rating"]].reset_index(names="unit_id")
    if out is not None:
        if Path(out).resolve() == table.path.resolve():
            raise CrackkitError(f"{out}: the scores would replace the distresses. Name another file.")
        write_table(scores, out)
    return scores
