"""What runs in a worker process. It knows nothing of Prefect, so it starts soon, and its death breaks no flow."""

import os
import threading
import time
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crackkit.detect.detector import Detector
    from crackkit.detect.remote_runtime import Server
    from crackkit.measure.results import FrameResult
    from crackkit.sources.encoded import Encoded
    from crackkit.sources.rig import Rig


def end_with(parent: int) -> None:
    """Have this process end when its parent does, however that dies, and not before."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    os.setpgid(0, 0)  # Ctrl-C is for the parent, which still needs its children in order to stop cleanly
    threading.Thread(target=watch, daemon=True).start()


def serve(device: str) -> "Server":
    """Make this the process that runs the networks on a device, for the other workers."""
    from crackkit.detect import device_server

    return device_server.serve(device)


def load(model: Path, device: "str | Server") -> None:
    _detector(model, device)


def measure(model: Path, device: "str | Server", picture: "Encoded", rig: "Rig", camera: str) -> "FrameResult":
    from crackkit.measure.results import process_frame

    result = process_frame(picture, rig, camera, _detector(model, device))
    result.row["device"] = (device if isinstance(device, str) else device.device).partition(":")[0]
    return result


def prepare() -> None:
    """Done while Prefect is still starting, and not at the first frame."""
    import cv2

    import crackkit.measure.results  # noqa: F401

    cv2.setNumThreads(1)


@lru_cache(maxsize=1)
def _detector(model: Path, device: "str | Server") -> "Detector":
    from crackkit.detect.detector import load_detector, remote_detector

    prepare()
    return load_detector(model, device) if isinstance(device, str) else remote_detector(model, device)
