"""A camera that looks along the road has no one scale, so its pictures cannot be measured without a rig profile."""

from pathlib import Path

import pandas as pd

from crackkit.errors import CrackkitError
from crackkit.sources.rig import Rig

# Of the model's chance, for one frame.
FORWARD_FROM = 0.5


def cameras_to_judge(rig: Rig) -> list[str]:
    """Those that are only assumed to look down."""
    return [name for name, camera in rig.cameras.items() if not (camera.forward or camera.looks_down)]


def check_view(folder: Path, rig: Rig, frames: pd.DataFrame) -> None:
    """Refuse a camera if most of its frames look forward. `frames` has `camera`, and `forward`: the model's chance of
    that, or null where it gave none."""
    for name in cameras_to_judge(rig):
        forward = frames["forward"][frames["camera"] == name].dropna() > FORWARD_FROM
        if 2 * forward.sum() > len(forward):
            table = f"[cameras.{name}]" if name else "[camera]"
            raise CrackkitError(
                f"{folder}: {forward.sum():,} of the {len(forward):,} pictures judged look forward along the road, so "
                "one scale cannot measure them. Give a rig profile (--rig, or rig in survey.toml) with height_m, "
                f"pitch_deg and focal_px, or ground_points, under {table}. If they do show the road from straight "
                "above, set looks_down = true there."
            )
