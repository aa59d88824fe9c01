"""A mask to crack geometry: cleanup, centre lines, widths, and the joining of frames into one road."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
