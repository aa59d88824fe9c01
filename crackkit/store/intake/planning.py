"""What a delivery holds, given what the store remembers of its folder."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from crackkit.calibration.judging import refuse_false_rig
from crackkit.errors import CrackkitError
from crackkit.locate.plan import SurveyPlan, plan_survey
from crackkit.locate.slips import check_scale
from crackkit.sources.contents import FrameDigests
from crackkit.sources.deliveries import Delivery
from crackkit.sources.settings import read_settings
from crackkit.store.intake.difference import Difference
from crackkit.store.snapshots import Entry


class Planned(NamedTuple):
    delivery: Delivery
    plan: SurveyPlan
    digests: FrameDigests
    seconds: float


def plan(store: Path, delivery: Delivery, earlier: dict[str, Entry]) -> Planned:
    """`earlier` are the surveys that have come from this folder."""
    started, folder = time.perf_counter(), delivery.folder
    remembered = {name: value for entry in earlier.values() for name, value in entry.options.items()}
    options = settle_options(folder, delivery.options, remembered)
    choices: dict[str, Any] = {
        "mm_per_px": options.get("mm_per_px", options.get("default_mm_per_px")),
        "rig": options.get("rig"),
    }
    found = plan_survey(folder, **choices)
    digests, left_over = FrameDigests(folder, found.frames), set[str]()
    for survey_id, entry in {} if delivery.replaces else earlier.items():
        left_over |= _left_over(survey_id, Difference(store, entry, found, digests))
    if left_over:
        found = plan_survey(folder, **choices, leaving_out=left_over)
        found.notes.append(f"{len(left_over):,} frames left from the folder's earlier survey are not part of this one.")
        digests = FrameDigests(folder, found.frames)
    check_scale(folder, found.frames, found.rig)
    refuse_false_rig(found)
    return Planned(replace(delivery, options=options), found, digests, time.perf_counter() - started)


def settle_options(folder: Path, given: dict[str, Any], remembered: dict[str, Any]) -> dict[str, Any]:
    """The rig and the scale to take the folder with, and to remember.

    A scale given for this one folder holds until the folder's own changes. A night's is for those that have neither.
    """
    known = remembered | given
    options = {"rig": known["rig"]} if "rig" in known else {}
    stated = read_settings(folder, known.get("rig")).scales
    if "mm_per_px" in given or ("mm_per_px" in remembered and stated in ([], remembered.get("in_place_of"))):
        return options | {"mm_per_px": known["mm_per_px"], "in_place_of": stated}
    if "default_mm_per_px" in known and not stated:
        return options | {"default_mm_per_px": known["default_mm_per_px"]}
    return options


def _left_over(survey_id: str, difference: Difference) -> set[str]:
    """The pictures that remain of a survey when a shorter drive has been copied over it."""
    remaining = difference.plan.frames[difference.shared]
    if not difference.written_over or len(remaining) == len(difference.plan.frames):
        return set()
    if remaining["chainage_m"].notna().any():
        raise CrackkitError(
            f"{difference.plan.folder}: another drive has been copied over survey {survey_id}, whose positions and "
            f"{len(remaining):,} frames are still here. Its results stay. Copy the new drive into an empty folder."
        )
    return set(remaining["image"])
