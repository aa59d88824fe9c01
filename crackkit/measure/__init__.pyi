from .cleanup import clean_mask as clean_mask
from .frame import FrameMeasure as FrameMeasure
from .frame import measure_frame as measure_frame
from .lines import LINES_SCHEMA as LINES_SCHEMA
from .lines import TOTALS_SCHEMA as TOTALS_SCHEMA
from .lines import Lines as Lines
from .lines import lines_table as lines_table
from .masks import measure_masks as measure_masks
