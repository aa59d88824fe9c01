"""The agency's record of the work that it has done on its sections."""

from pathlib import Path

import pandas as pd

from crackkit.locate.roads.columns import ROUTE
from crackkit.typed.tables import read_table

_HEADINGS = {
    "section_id": ["section", "section_ref", "section_no", "sect_id"],
    "route": [*ROUTE],
    "date": ["work_date", "completed", "completion_date", "done"],
    "treatment": ["work", "work_type", "type", "description"],
}


def read_work(path: Path | str) -> pd.DataFrame:
    """Rows of section_id, route, date and treatment. The treatment is any text, and the route may be null."""
    table = read_table(path, _HEADINGS, required=["section_id", "date", "treatment"])
    table.text("date", required=True)
    rows = {name: table.text(name, required=True) for name in ("section_id", "treatment")}
    rows = pd.DataFrame(rows).assign(date=table.times("date")["clock"].dt.normalize())
    rows["route"] = table.text("route").replace("", None)
    table.refuse(rows["date"].isna(), "date", "is not a date. Give the day on which the work was finished.")
    return rows.sort_values(["section_id", "date"], ignore_index=True)
