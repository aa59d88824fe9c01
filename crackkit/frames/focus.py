"""A lens that is a little out of focus, which one frame cannot show for sure, but a run of frames can."""

import pandas as pd

from crackkit.frames.quality import BLURRED, FINE_ENOUGH_MM
from crackkit.sources.rig import Rig

# A sharp camera gives an odd frame of smooth road 1.4 px. A blur of 1.5 px gives a run of them up to 1.2, and a
# defocus of 5 px, in which half of real cracking is missed, gives 1.3 or more.
COARSEST_RUN_PX, RUN_FRAMES, FEWEST_FRAMES = 1.27, 9, 3
# Of that limit. A frame that is this sharp is kept, whatever its neighbours are.
SHARP_SHARE = 0.9


def rejecting_soft_runs(read: pd.DataFrame, cameras: pd.Series, rig: Rig) -> pd.DataFrame:
    """`read` has image, status, reason and finest_crack_mm, and `cameras` each frame's camera, in the order taken."""
    pixel_mm = {name: max(own.mm_per_px) for name, own in rig.cameras.items() if own.mm_per_px and not own.forward}
    finest_mm = read.set_index("image")["finest_crack_mm"].astype(float)[cameras.index]
    usual_mm = finest_mm.groupby(cameras).transform(
        lambda own: own.rolling(RUN_FRAMES, FEWEST_FRAMES, center=True).median()
    )
    limit_mm = (COARSEST_RUN_PX * cameras.map(pixel_mm).astype(float)).clip(lower=FINE_ENOUGH_MM)
    soft = (usual_mm > limit_mm) & (finest_mm > SHARP_SHARE * limit_mm)
    rejected = read["image"].isin(soft.index[soft]) & (read["status"] == "ok")
    return read.assign(status=read["status"].mask(rejected, "rejected"), reason=read["reason"].mask(rejected, BLURRED))
