import importlib
import shutil
import uuid
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import crackkit
from crackkit import CrackkitError, check_survey, open_store, status, write_report
from crackkit.cli import main
from crackkit.sources.deliveries import look_at
from crackkit.sources.source import Source
from crackkit.synthetic.filming import write_video
from crackkit.urls import path_or_url


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("no SeaweedFS on PATH")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parent)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        with importlib.import_module("bucket").serving(tmp_path_factory.mktemp("s3")) as proxy:
            for name, value in proxy.environment.items():
                patch.setenv(name, value)
            yield proxy


@pytest.fixture
def upload(server, inbox):
    """Copies the inbox to a place of its own in the bucket."""
    url, server.is_busy = f"s3://surveys/{uuid.uuid4().hex}/in box", lambda path: False

    def copy():
        server.files.pipe(
            {f"{url}/{file.relative_to(inbox)}": file.read_bytes() for file in inbox.rglob("*") if file.is_file()}
        )
        return url

    return copy


def test_a_bucket_gives_a_folders_tables_and_a_quiet_night_downloads_nothing(
    jobs, deliver, inbox, upload, server, store, table, models
):
    for road in ("A1", "Čs. #2"):
        (deliver(road) / "survey.toml").write_text(f'route = "{road}"\nrig = "../van.toml"')
    (inbox / "van.toml").write_text("[camera]\nmm_per_px = 4")
    pd.DataFrame({"image": range(4), "chainage_m": range(10, 14)}).to_excel(inbox / "A1/frames.xlsx", index=False)
    deliver("unfinished", done=False)
    url = upload()
    jobs.nightly(local := store.with_name("local"))
    tried = set()
    server.is_busy = lambda path: path.endswith("2.jpg") and not (path in tried or tried.add(path))
    summary = crackkit.nightly(url, store, model=models["dull"], workers=2)
    assert summary.ok and list(summary.waiting) == [f"{url}/unfinished"] and tried
    for name in ("images", "cracks"):
        pd.testing.assert_frame_equal(*(open_store(each).sql(f"FROM {name} ORDER BY ALL") for each in (store, local)))

    server.requests.clear()
    assert crackkit.nightly(url, store).unchanged == 2 and not [each for each in server.requests if ".jpg" in each]
    assert jobs.reprocess(model=models["keen"]).ok and table("runs").crack_length_m.tolist() == pytest.approx(
        [4, 4], abs=0.2
    )
    assert (
        "not found" not in str(status(store))
        and "can no longer be read" not in write_report(store, store.parent).read_text()
    )
    assert not [file for file in store.rglob("*") if file.is_file() and b"dummy-" in file.read_bytes()]


def test_a_read_that_keeps_failing_fails_the_survey_and_rejects_no_frame(jobs, deliver, upload, table, monkeypatch):
    deliver("A1", range(30))
    url, files = upload(), fsspec.filesystem("s3")
    cat_file = files.cat_file

    def failing(path, **options):
        if path.endswith("/17.jpg"):
            raise RuntimeError("the connection was lost")
        return cat_file(path, **options)

    with monkeypatch.context() as patch:
        patch.setattr("crackkit.urls.RETRY_DELAYS_S", [0])
        patch.setattr(fsspec, "url_to_fs", lambda url: (files, url.removeprefix("s3://")))
        patch.setattr(files, "cat_file", failing)
        with pytest.raises((CrackkitError, OSError), match="the connection was lost"):
            jobs.ingest(f"{url}/A1")
    jobs.ingest(f"{url}/A1")
    assert table("images").status.tolist() == ["ok"] * 30


@pytest.mark.slow
def test_a_listing_is_read_to_its_last_page_and_a_rewrite_shows(server):
    server.files.pipe({f"surveys/long/{number}.jpg": b"a" for number in range(1005)})
    before = look_at(path_or_url("s3://surveys/long/"), {})
    server.files.pipe("surveys/long/999.jpg", b"b")
    assert before.pictures == 1005 and look_at(path_or_url("s3://surveys/long"), {}).listing != before.listing


def test_a_video_is_read_from_a_bucket(inbox, upload):
    frames = np.random.default_rng(0).integers(0, 255, (40, 64, 64), np.uint8)
    write_video(inbox / "a.mp4", zip(np.arange(40) / 30, frames, strict=True), movflags="-faststart")
    moment = "a.mp4/0001100-0001167"
    assert Source(path_or_url(upload())).read_one(moment) == Source(inbox).read_one(moment)


def test_any_url_that_fsspec_reads_will_do(deliver):
    fsspec.filesystem("memory").put(str(deliver("A1")), "/inbox/A1", recursive=True)
    assert str(check_survey("memory:///inbox/A1")) == str(check_survey(deliver("A1")))


@pytest.mark.parametrize(
    ("folder", "store", "message"),
    [
        ("memory://name:hunter2@inbox/A1", "STORE", "must not hold a password"),
        ("memory://inbox/A1?sig=hunter2", "STORE", "must not hold a password"),
        ("memory://inbox/A1", "memory://store", "must be on a file system"),
        ("memory://nothing/here", "STORE", "no files here"),
        ("nosuch://inbox/A1", "STORE", "Protocol not known"),
    ],
)
def test_a_url_that_cannot_be_used_is_refused_without_showing_its_secret(folder, store, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["ingest", folder, "--store", store])
    assert message in result.output and "hunter2" not in result.output and not list(tmp_path.iterdir())
