"""The models that come with crackkit."""

from pathlib import Path

SHIPPED = ("survey", "open", "cfd")
DEFAULT_MODEL = "survey"


def model_path(model: str | Path) -> Path:
    """The file that a shipped model's name stands for. Anything else is a path already."""
    return Path(__file__).parent / "detect" / "weights" / f"{model}.safetensors" if model in SHIPPED else Path(model)
