"""A stage whose output changes must have its version raised in store/keys.py, or `reprocess` would keep old results.

stage_outputs.json has a digest of each stage's output for its present version. After raising a version, or changing
the default model, run this file to record the new one. It never replaces the record of a version that is there.
"""

import json
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from crackkit.assemble.survey import assemble
from crackkit.condition.scoring import score_survey
from crackkit.condition.settings import ScoringSettings
from crackkit.detect.detector import load_detector
from crackkit.detect.model_file import resolve_model
from crackkit.detect.sighting import Sighting
from crackkit.labels import Class
from crackkit.locate.plan import plan_survey
from crackkit.measure.results import frames_table, process_frame
from crackkit.sources.source import Source
from crackkit.store.keys import VERSIONS

RECORD = Path(__file__).with_name("stage_outputs.json")
ROWS, COLUMNS, FRAMES, STEP = 512, 896, 6, 448  # at 4 mm a pixel, and overlapping


def write_drive(folder):
    """Drawn in whole numbers alone, so that every processor draws the same. Gives each frame's true sighting."""
    rng, length = np.random.default_rng(0), ROWS + STEP * (FRAMES - 1)
    cracks, areas = np.zeros((length, COLUMNS), np.uint8), np.zeros((length // 8, COLUMNS // 8), np.uint8)

    def crack(start, step, count, width, label=255):
        points = start + np.cumsum(np.add(step, rng.integers(-5, 6, (count, 2))), axis=0)
        cv2.polylines(cracks, [points.astype(np.int32)], False, label, width)

    crack((230, 0), (0, 16), 150, 2), crack((0, 300), (16, 1), 50, 4), crack((420, 700), (10, 11), 25, 3)
    crack((800, 100), (0, 16), 60, 12, label=128)
    for offset in range(0, 330, 55):
        crack((520 + offset, 1500), (0, 16), 20, 2), crack((510, 1510 + offset), (16, 0), 19, 2)
    areas[186:230, 64:102], areas[270:310, 50:90], areas[320:328, 12:20] = Class.ALLIGATOR, Class.PATCH, Class.POTHOLE
    areas[:120, :6] = Class.NOT_PAVEMENT
    grey = sum(cv2.blur(rng.integers(30, 90, cracks.shape, np.uint8), (size, size)) for size in (2, 5))
    grey[cracks > 0] //= 3
    grey, sightings = cv2.blur(grey, (2, 2)), []
    for number, top in enumerate(range(length - ROWS, -1, -STEP)):
        cv2.imwrite(str(folder / f"{number}.png"), grey[top : top + ROWS])
        sightings.append(Sighting(cracks[top : top + ROWS].copy(), areas[top // 8 : (top + ROWS) // 8], "asphalt", 0))
    rows = [f"{n}.png,{100 + 0.004 * STEP * n:.3f},{50 + 1.61e-5 * n:.7f},14" for n in range(FRAMES)]
    (folder / "frames.csv").write_text("\n".join(["image,chainage_m,latitude,longitude", *rows]))
    return sightings


def digest(**tables):
    """Each table's rows, each number column's sum, and each word's count. Hashes would differ in the last bit."""
    figures = {}
    for name, table in tables.items():
        rows = table.to_pandas() if isinstance(table, pa.Table) else table
        figures[name] = len(rows)
        for column in (column for column in rows if not column.endswith("_s")):  # timings apart
            if pd.api.types.is_numeric_dtype(rows[column]):
                figures[f"{name}.{column}"] = float(f"{rows[column].astype(float).sum():.6g}")
            elif column in ("kind", "severity", "status", "distress", "rating"):
                figures |= {f"{name}.{column}={word}": int(n) for word, n in rows[column].value_counts().items()}
    return figures


def outputs(folder):
    """By the versions that each depends on. The networks' own output feeds no later stage, as it is less exact."""

    class Replay:
        def see(self, grey, scale):
            return sightings.pop(0)

    sightings = write_drive(folder)
    plan = plan_survey(folder, mm_per_px=4)
    pictures = list(Source(folder).read(plan.frames["image"]))
    results = [process_frame(picture, plan.rig, "", Replay()) for picture in pictures]
    frames = frames_table(
        [result._replace(row=result.row | {"image": p.name}) for result, p in zip(results, pictures, strict=True)]
    )
    road = assemble(plan, frames)
    scored = score_survey("drive", road.info, road.placement, road.cracks, ScoringSettings())
    found = [process_frame(picture, plan.rig, "", load_detector(device="cpu")).row for picture in pictures]
    keys = np.cumsum(np.array([f"{stage} {number} " for stage, number in VERSIONS.items()], object))
    regions = pd.DataFrame({"area": [region.area for result in results for region in result.regions]})
    return {
        keys[0].strip(): digest(frames=frames, regions=regions),
        f"{keys[0]}model {resolve_model().sha256[:8]}": digest(
            found=pd.DataFrame(found)[["crack_length_m", "mask_area_m2"]]
        ),
        keys[1].strip(): digest(
            images=road.images, seen=road.placement.seen, hidden=road.placement.hidden, **vars(road.cracks)
        ),
        keys[2].strip(): digest(**scored),
    }


def test_no_stage_gives_other_output_under_the_same_version(tmp_path):
    recorded = json.loads(RECORD.read_text())
    for versions, figures in outputs(tmp_path).items():
        assert versions in recorded, f"Record the new version: python {__file__}"
        tolerance = 0.01 if "model" in versions else 1e-4
        assert figures == pytest.approx(recorded[versions], rel=tolerance, abs=1e-6), f"Raise the last of: {versions}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        before = json.loads(RECORD.read_text())
        record = {versions: before.get(versions, figures) for versions, figures in outputs(Path(scratch)).items()}
        RECORD.write_text(json.dumps(record, indent=0) + "\n")
