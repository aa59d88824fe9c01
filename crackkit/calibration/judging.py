"""Whether the pictures, and the distance driven, bear out what a rig says of a forward camera."""

from typing import NamedTuple

import numpy as np

from crackkit.calibration.fitting import lane_on_ground
from crackkit.calibration.horizon import meeting_point, straight_edges
from crackkit.calibration.lanes import lane_of
from crackkit.calibration.samples import Sample, pairs_of_frames, read_samples
from crackkit.calibration.travel import shown_over_driven, travels_of
from crackkit.errors import CrackkitError
from crackkit.frames.projection import Projection
from crackkit.frames.rectify import STRIP_LENGTH_M, usable_pixels
from crackkit.locate.plan import SurveyPlan
from crackkit.sources.rig import Rig

SAMPLES = 8
# What hills, a vehicle's load and the noise of GPS can account for, as shares.
MOST_TAPER, MOST_STRETCH, MOST_WIDTH_ERROR = 0.15, 0.12, 0.15
LANES_M = (2.4, 4.6)
_CURE = "Run crackkit calibrate. If the rig is right as it is, set trusted = true under [camera]."


class RigTrial(NamedTuple):
    findings: list[str]  # that bear it out
    faults: list[str]
    doubts: list[str]  # that may be this road's doing


def refuse_false_rig(plan: SurveyPlan) -> None:
    """A wrong pose gives lengths that look right."""
    for name, camera in plan.rig.cameras.items():
        if camera.forward and not camera.trusted:
            pairs = pairs_of_frames(plan.frames[plan.frames["camera"] == name], plan.rig.spacing_m, SAMPLES)
            try:
                samples = read_samples(plan.folder, pairs, camera)
            except CrackkitError:  # each frame is rejected for its own reason
                continue
            if faults := judge(samples, plan.rig, name).faults:
                raise CrackkitError(f"{plan.folder}: {faults[0]}")


def judge(samples: list[Sample], rig: Rig, name: str) -> RigTrial:
    camera, greys, lane_m = rig.cameras[name], [sample.grey for sample in samples], rig.lane_from(name)
    view, usable = Projection(camera, greys[0].shape), usable_pixels(camera, greys[0].shape)
    trial, near_m = RigTrial([], [], []), view.nearest_m(sum(lane_m) / 2, usable)
    if np.isnan(near_m):
        return trial
    meeting = meeting_point(np.concatenate(edges := [straight_edges(grey, usable) for grey in greys]), view.lens)
    if meeting and (leans := lane_of(greys, edges, view.lens, meeting.point, usable)):
        ends = camera.strip_m or (near_m, near_m + STRIP_LENGTH_M)
        near, far = (np.diff(lane_on_ground(view, view.lens, meeting.point, leans, end)).item() for end in ends)
        least, most = (
            rig.lane_width_m * np.add(1, [-MOST_WIDTH_ERROR, MOST_WIDTH_ERROR]) if rig.lane_width_m else LANES_M
        )
        seen = f"By this rig, the lane in the pictures is {near:.2f} m wide at the near end, and {far:.2f} m at the far"
        if not abs(far / near - 1) < MOST_TAPER:
            trial.faults.append(f"{seen}. So its horizon is wrong. {_CURE}")
        elif not least < (near + far) / 2 < most:
            expected = f"lane_width_m is {rig.lane_width_m:g}" if rig.lane_width_m else "few lanes are"
            trial.doubts.append(f"{seen}, but {expected}. {_CURE}")
        else:
            trial.findings.append(f"{seen}.")
    if travels := travels_of(samples, view, lane_m, usable):
        low, usual, high = np.quantile(shown_over_driven(travels, view), [0.25, 0.5, 0.75])
        seen = f"By this rig, the pictures show {usual:.2f} m of road for each metre driven."
        wrong = abs(usual - 1) > MOST_STRETCH and not low < 1 < high
        (trial.faults if wrong else trial.findings).append(f"{seen} {_CURE}" if wrong else seen)
    return trial
