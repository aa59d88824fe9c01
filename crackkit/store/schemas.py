"""The columns of every published table. Scoring defines its own; those about files and processing are here."""

from typing import Any

import pyarrow as pa

from crackkit.condition import schemas as condition
from crackkit.measure import TOTALS_SCHEMA


def _schema(description: str, *columns: tuple[str, pa.DataType, str]) -> pa.Schema:
    fields = [pa.field(name, kind, metadata={"description": meaning}) for name, kind, meaning in columns]
    return pa.schema(fields, metadata={"description": description})


_TEXT, _NUMBER, _COUNT, _TIME = pa.string(), pa.float64(), pa.int64(), pa.timestamp("us", "UTC")

IMAGES = _schema(
    "An image file. Its measures are null if it is rejected. They are of the whole picture, so to count each crack "
    "once where frames overlap, use `cracks`.",
    ("survey_id", _TEXT, "The survey."),
    ("image", _TEXT, "Path within the survey's folder."),
    ("status", _TEXT, "`ok`, `rejected`, or `duplicate` where its position adds no new ground."),
    ("reason", _TEXT, "Why it is not `ok`."),
    ("chainage_m", _NUMBER, "Chainage of the trailing edge."),
    *((field.name, field.type, field.metadata[b"description"].decode()) for field in TOTALS_SCHEMA),
    ("camera", _TEXT, "The rig's camera that took it."),
    ("along_m", _NUMBER, "Distance driven to the trailing edge."),
    ("left_m", _NUMBER, "The left edge, from the lane's centre, positive to the driver's right."),
    ("width_m", _NUMBER, "Ground that the picture covers across the lane."),
    ("length_m", _NUMBER, "Ground that it covers along the lane."),
    (
        "finest_crack_mm",
        _NUMBER,
        "The finest crack that the picture could still show, for its pixels, blur and noise. Also given for a frame "
        "that is rejected for it; null where no detail shows at all, and for frames measured by crackkit 0.2.",
    ),
    ("detail_pct", _NUMBER, "The contrast of the road's fine grain. It falls when the camera loses its focus."),
    ("surface", _TEXT, "`asphalt`, `concrete` or `unpaved`, as the model sees it. Null if it knows no surfaces."),
    ("longitude", _NUMBER, "Of the picture's middle, in WGS 84. Null without positions."),
    ("latitude", _NUMBER, "The same."),
    ("digest", _TEXT, "The first 16 hexadecimal digits of the file's SHA-256."),
)

RUNS = _schema(
    "The processing that gave a survey's rows in this snapshot.",
    ("survey_id", _TEXT, "The survey."),
    ("run_id", _TEXT, "Names the survey's file in each table's folder."),
    ("source", _TEXT, "The folder that the images were read from."),
    ("processed_at", _TIME, "When it was scored."),
    ("model", _TEXT, "The model's name, or its file's."),
    ("model_sha256", _TEXT, "SHA-256 of the model file."),
    ("settings", _TEXT, "The scoring settings, as JSON."),
    ("network", _TEXT, "The road network's file under `inputs/`, named by its content."),
    ("observations", _TEXT, "The observations' file under `inputs/`, named by its content."),
    ("rig", _TEXT, "The rig, as JSON."),
    ("versions", _TEXT, "Versions of crackkit and of the libraries that touch pixels, as JSON."),
    ("device", _TEXT, "Where the network ran."),
    ("notes", pa.list_(_TEXT), "Defaults that were used, and what was odd about the delivery."),
    ("frames", _COUNT, "Image files."),
    ("frames_rejected", _COUNT, "Those that could not be read or judged."),
    ("frames_duplicate", _COUNT, "Those that add no new ground."),
    ("frames_reused", _COUNT, "Those whose measures were taken from earlier work."),
    ("length_km", _NUMBER, "Distance driven."),
    ("crack_length_m", _NUMBER, "Total length of `cracks`."),
    ("plan_s", _NUMBER, "Seconds to list and recognise the delivery."),
    ("frames_s", _NUMBER, "Seconds for the workers to get through the frames that were not reused."),
    ("read_s", _NUMBER, "Worker seconds, summed over all frames, to read and decode."),
    ("detect_s", _NUMBER, "Worker seconds to find cracks."),
    ("measure_s", _NUMBER, "Worker seconds to clean and measure."),
    ("assemble_s", _NUMBER, "Seconds to place frames and join cracks."),
    ("score_s", _NUMBER, "Seconds to score."),
)

SURVEYS = _schema(
    "A survey, and whether it counts.",
    ("survey_id", _TEXT, "The survey."),
    ("state", _TEXT, "`accepted`, `held`, `withdrawn` or `control`. Only the accepted count in the `latest_` views."),
    ("reason", _TEXT, "Why it is held or a control run, or what the person who decided said."),
    ("author", _TEXT, "Who accepted or withdrew it. Null if nobody has."),
    ("made_at", _TIME, "When."),
    ("survey_date", pa.date32(), "The day of the drive, if known."),
)

AUDIT_UNITS = _schema(
    "A sample unit in the queue of an audit.",
    ("audit", _TEXT, "The audit's name."),
    ("chosen", _TEXT, "`sample` if its units were drawn at random, or `worth a look`."),
    ("population", _COUNT, "The number of scored units that they were chosen from."),
    *(
        (name, _NUMBER, "That setting, as it was when the audit began.")
        for name in ("audit_points", "audit_share", "audit_bias_points")
    ),
    ("survey_id", _TEXT, "The survey."),
    ("unit_id", _TEXT, "The unit, by the id that it then had."),
    ("outcome", _TEXT, "`passed` or `corrected`. Null until it is checked."),
    ("machine_pci", _NUMBER, "Its score without corrections, when it was checked."),
    ("pci", _NUMBER, "Its score with them."),
    ("author", _TEXT, "Who checked it."),
    ("made_at", _TIME, "When."),
)

# Each survey has a file of its own in these.
RUN_SCHEMAS: dict[str, pa.Schema] = {"images": IMAGES, **condition.SCHEMAS, "runs": RUNS}
SCHEMAS = RUN_SCHEMAS | {"surveys": SURVEYS, "audit_units": AUDIT_UNITS}


def table_of(rows: list[dict[str, Any]], schema: pa.Schema) -> pa.Table:
    """From records as JSON keeps them, with their dates and times as text."""
    as_text = pa.schema(field.with_type(_TEXT) if pa.types.is_temporal(field.type) else field for field in schema)
    return pa.Table.from_pylist(rows, as_text).cast(schema)
