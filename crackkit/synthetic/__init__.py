"""Roads whose cracks are exactly known."""

from crackkit.synthetic.cracks import DrawnCrack, crack_along, crack_net, ragged_crack, sealant_band
from crackkit.synthetic.drawing import draw_cracks
from crackkit.synthetic.pavement import asphalt, photograph

__all__ = [
    "DrawnCrack",
    "asphalt",
    "crack_along",
    "crack_net",
    "draw_cracks",
    "photograph",
    "ragged_crack",
    "sealant_band",
]
