"""`crackkit ingest` from a long video, and from a slow bucket.

    python benchmarks/pipeline/sources.py video [--minutes 5] [--km-h 50] [--mbit 30]
    python benchmarks/pipeline/sources.py bucket --frames DATA/nha12d_down/images

The bucket needs SeaweedFS (`weed`) on the path. Start-up is set apart by taking off the time of a short survey.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np
from flow_overhead import timed
from small_surveys import BIN, prefect_server, processes_of, repeated

from crackkit import open_store
from crackkit.sources.listing import find_images
from crackkit.synthetic.filming import ForwardCamera, marked_lane, write_gpx, write_video
from crackkit.synthetic.road import cracked_road

CAMERA, LOOP_S = ForwardCamera((1080, 1920), height_m=2.0, pitch_deg=30, focal_px=1100), 6
RIG = "[camera]\nheight_m = 2.0\npitch_deg = 30\nfocal_px = 1100\nstrip_m = [2.0, 6.5]\n"
DELAY_S, FRAMES = 0.05, 310


def looped(loop: Path, folder: Path, seconds: int, speed: float) -> Path:
    """One long file, made of the same seconds over and over."""
    folder.mkdir()
    with av.open(loop) as source, av.open(folder / "drive.mp4", "w") as out:
        stream = out.add_stream_from_template(source.streams.video[0])
        out.metadata.update(creation_time=source.metadata["creation_time"])
        for start_s in range(0, seconds, LOOP_S):
            source.seek(0)
            for packet in (packet for packet in source.demux() if packet.size):
                packet.pts, packet.dts = (tick + int(start_s / packet.time_base) for tick in (packet.pts, packet.dts))
                packet.stream = stream
                out.mux(packet)
    write_gpx(folder / "drive.gpx", clock := np.arange(seconds + 1.0), speed * clock, 1.0)
    (folder / "survey.toml").write_text(RIG)
    return folder


def watched(*command: object) -> tuple[float, float, float]:
    """Seconds, the cores that it kept busy, and the peak MB of all its processes."""
    started, before, peak = time.monotonic(), os.times(), 0
    with subprocess.Popen(list(map(str, command)), start_new_session=True, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None:
            peak = max(peak, sum(processes_of(run.pid).values()))
            time.sleep(0.5)
    seconds = time.monotonic() - started
    return seconds, (sum(os.times()[2:4]) - sum(before[2:4])) / seconds, peak / 1e6


def video(root: Path, minutes: int, km_h: float, mbit: int) -> None:
    speed, rng, rows = km_h / 3.6, np.random.default_rng(0), []
    ground = marked_lane(cracked_road(0, LOOP_S * speed + 40, "satisfactory"), 3)
    views = ((at, CAMERA.view(ground, 3, speed * at)) for at in np.arange(30 * LOOP_S) / 30)
    frames = ((at, cv2.add(grey, rng.integers(0, 6, grey.shape, np.uint8))) for at, grey in views)
    write_video(root / "loop.mp4", frames, maxrate=f"{mbit}M", bufsize=f"{mbit}M", bf="0", crf="12")
    with av.open(root / "loop.mp4") as loop:
        loop.streams.video[0].codec_context.thread_count, started = 1, time.process_time()
        decode_s = (sum(1 for _ in loop.decode()), time.process_time() - started)[1] / LOOP_S
        print(f"{loop.bit_rate / 1e6:.0f} Mbit/s; decoding alone takes {60 * decode_s:.1f} core-minutes an hour")
    for seconds in (12 * minutes, 60 * minutes):
        folder = looped(root / "loop.mp4", root / f"film{seconds}", seconds, speed)
        rows.append(watched(BIN / "crackkit", "ingest", folder, "--store", root / f"store{seconds}"))
        print(f"{seconds} s of video: {rows[-1][0]:.0f} s, {rows[-1][1]:.2f} cores, {rows[-1][2]:.0f} MB")
        print(open_store(root / f"store{seconds}").sql("SELECT COLUMNS('^frames$|_s$') FROM runs").round(1))
    share = (rows[1][0] - rows[0][0]) / (48 * minutes)
    print(f"An hour would take {60 * share:.1f} minutes: {share / decode_s:.2f} times one core's decoding.")


def bucket(root: Path, frames: Path) -> None:
    sys.path.append(str(Path(__file__).parents[2] / "tests" / "operations"))
    from bucket import serving

    os.environ["AWS_EC2_METADATA_DISABLED"], seconds = "true", {}
    with serving(root) as proxy:
        os.environ.update(proxy.environment)
        proxy.delay_s = DELAY_S
        for count in (2, FRAMES):
            folder = repeated(find_images(frames), root / f"survey{count}", count, 2.3)
            proxy.files.put(str(folder), f"surveys/{folder.name}", recursive=True)
            for name, place in {"local": folder, "bucket": f"s3://surveys/{folder.name}"}.items():
                ingests = ([BIN / "crackkit", "ingest", place, "--store", root / f"{name}{count}-{n}"] for n in (1, 2))
                seconds[name, count] = min(timed(*ingest)[0] for ingest in ingests)
    print({key: round(value, 1) for key, value in seconds.items()})
    local, remote = (seconds[name, FRAMES] - seconds[name, 2] for name in ("local", "bucket"))
    whole = seconds["local", FRAMES] / seconds["bucket", FRAMES]
    print(f"The bucket keeps {100 * local / remote:.0f} % of the speed, and {100 * whole:.0f} % with start-up.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", choices=["video", "bucket"])
    parser.add_argument("--frames", type=Path)
    parser.add_argument("--minutes", type=int, default=5)
    parser.add_argument("--km-h", type=float, default=50)
    parser.add_argument("--mbit", type=int, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, prefect_server(Path(scratch, "prefect")):
        if options.source == "video":
            video(Path(scratch), options.minutes, options.km_h, options.mbit)
        else:
            bucket(Path(scratch), options.frames)
