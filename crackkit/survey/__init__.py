"""A delivery in; ordered, decoded and placed frames out."""

import lazy_loader

# Workers read frames without paying for the libraries that positions and networks need.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
