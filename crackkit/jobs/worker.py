"""A worker process: it loads the model once, and measures the frames that it is sent."""

import errno
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crackkit.detect.devices import machine_fault
from crackkit.jobs.processes import end_with_parent

if TYPE_CHECKING:
    from crackkit.detect import Detector
    from crackkit.pipeline import FrameResult
    from crackkit.survey import Rig


def main() -> None:
    """Answers each request with its result, or with the error that it raised."""
    end_with_parent()
    descriptor, model, device = sys.argv[1:]
    with Connection(int(descriptor)) as parent, suppress(EOFError, ConnectionError):
        try:
            detector = _load(model, device)
        except Exception as error:
            parent.send(_plain(error))
            return
        parent.send("ready")
        while True:
            request = parent.recv()
            try:
                answer: Any = _measure(detector, device, *request)
            except Exception as error:
                answer = _plain(error)
            parent.send(answer)


def _load(model: str, device: str) -> "Detector":
    import cv2

    import crackkit.pipeline  # noqa: F401  Imported while the parent is still starting, and not at the first frame.
    from crackkit.detect import load_detector

    cv2.setNumThreads(1)
    return load_detector(Path(model), device)


def _measure(detector: "Detector", device: str, folder: Path, rig: "Rig", frame: dict[str, Any]) -> "FrameResult":
    from crackkit.pipeline import process_frame

    result = process_frame(folder, frame["image"], rig, frame["camera"], detector)
    result.row["device"] = device.partition(":")[0]
    return result


def _plain(error: Exception) -> Exception:
    """Only its kind matters to the parent, and a library's own errors may not survive pickling."""
    if isinstance(error, OSError) and error.errno != errno.ENOMEM:
        return OSError(error.errno, error.strerror or str(error))
    return machine_fault(error) or RuntimeError(" ".join(f"{type(error).__name__}: {error}".split()))


if __name__ == "__main__":
    main()
