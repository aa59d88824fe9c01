from .errors import CrackkitError as CrackkitError
from .scale import Scale as Scale
