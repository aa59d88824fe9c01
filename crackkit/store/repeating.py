"""A schedule that repeats the options which made the store must go on working after an upgrade."""

import io
from pathlib import Path
from typing import Any

from crackkit.surfaces import surface_of


def same_meaning(name: str, stored: Any, chosen: Any, store: Path, files: dict[str, bytes]) -> bool:
    """Whether a field of the setup differs only in what a later release adds, or in how it writes a file."""
    if name == "scoring":
        from crackkit.condition.settings import ScoringSettings

        return ScoringSettings.model_validate(stored).model_dump(mode="json") == chosen
    if name.endswith("_file") and stored:
        import pandas as pd

        old, new = pd.read_parquet(store / "inputs" / stored), pd.read_parquet(io.BytesIO(files[chosen]))
        if name == "network_file":  # release 0.2 kept every kind of concrete as `concrete`
            old, new = (rows.assign(surface=rows["surface"].map(surface_of, "ignore")) for rows in (old, new))
        columns = old.columns.intersection(new.columns)
        return old[columns].to_csv() == new[columns].to_csv()
    return False
