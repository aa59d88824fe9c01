from .detector import Detector as Detector
from .detector import load_detector as load_detector
from .devices import resolve_device as resolve_device
from .model_file import ModelFile as ModelFile
from .model_file import resolve_model as resolve_model
from .sighting import Sighting as Sighting
