"""One frame's classes to its lines and regions: cleanup, centre lines, widths and outlines."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
