"""Survey-vehicle images in; Parquet tables of cracks and pavement condition out."""

import lazy_loader

# Names come from __init__.pyi on first use, so that a query never pays for importing torch or Prefect.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
