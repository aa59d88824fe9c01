import shutil
import time

import pytest

from crackkit import CrackkitError
from crackkit.check import check_survey
from crackkit.report.comparison import compare
from crackkit.report.page import write_report
from crackkit.sources.settings import read_settings
from crackkit.store.pruning import prune
from crackkit.store.status import status

DULL, KEEN = pytest.approx(2.4, abs=0.1), pytest.approx(4.0, abs=0.15)


@pytest.fixture
def own(tmp_path, models):
    """The dash rig's model, beside its profile. It starts as `keen`, and the store's is `dull`."""
    (tmp_path / "rigs").mkdir()
    (tmp_path / "rigs" / "dash.toml").write_text('model = "dash.safetensors"')
    return shutil.copy(models["keen"], tmp_path / "rigs" / "dash.safetensors")


@pytest.fixture
def by_dash(deliver, own):
    def write(road):
        settings = deliver(road) / "survey.toml"
        settings.write_text(f'rig = "../../rigs/dash.toml"\n{settings.read_text()}')
        return settings.parent

    return write


@pytest.fixture
def made(table):
    return lambda: {run.survey_id: (run.model, run.crack_length_m) for run in table("runs").itertuples()}


@pytest.mark.slow
def test_each_rig_keeps_its_model_whatever_happens_to_the_other(jobs, deliver, by_dash, own, models, store, made):
    deliver("van"), by_dash("dash")
    jobs.nightly()
    assert made() == {"van": ("dull.safetensors", DULL), "dash": ("dash.safetensors", KEEN)}
    assert jobs.nightly().unchanged == 2 and not jobs.reprocess().published
    assert f"A rig's own model: {own}" in str(status(store))
    page = write_report(store, store.parent / "report.html", pictures=0).read_text()
    assert "“dash.safetensors”, “dull.safetensors”" in page and "different models" not in page

    shutil.copy(models["dull"], own)
    assert [survey.survey_id for survey in status(store).surveys if survey.stale] == ["dash"]
    assert [(survey.survey_id, survey.outcome) for survey in jobs.nightly().surveys] == [("dash", "changed")]
    assert "changed: a rig's model" in compare(store, snapshots=[1, 2]).title

    jobs.measured.clear()
    assert "their rig's own model: 1" in str(jobs.reprocess(model=models["keen"]))
    assert made() == {"van": ("keen.safetensors", KEEN), "dash": ("dash.safetensors", DULL)}
    assert {path.parent.name for path in jobs.measured} == {"van"}

    shutil.copy(models["keen"], own)
    assert jobs.reprocess().unchanged == 1 and made()["dash"] == ("dash.safetensors", KEEN)
    assert jobs.nightly().unchanged == 2

    (own.parent / "dash.toml").write_text("")
    assert jobs.nightly().published and made()["dash"] == ("keen.safetensors", KEEN)


def test_the_stores_copy_stands_in_for_a_file_that_is_gone(jobs, by_dash, own, store, made, monkeypatch, raise_version):
    jobs.ingest(by_dash("A1"))
    own.unlink()
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda clock=time.time: clock() + 99 * 86_400)
        prune(store)
    assert "the store's copy of it is used for B2" in str(jobs.ingest(by_dash("B2")))
    assert not any(survey.stale for survey in status(store).surveys)
    raise_version("frames")
    assert jobs.reprocess().ok and len(jobs.measured) == 16
    assert made() == dict.fromkeys(["A1", "B2"], ("dash.safetensors", KEEN))


@pytest.mark.parametrize(("content", "cause"), [(None, "There is no model"), ("text", "is not a crackkit model")])
def test_a_model_that_cannot_be_used_is_never_replaced_by_the_stores(jobs, by_dash, own, content, cause):
    own.write_text(content) if content else own.unlink()
    folder = by_dash("A1")
    assert cause in check_survey(folder).problems[0]
    with pytest.raises(CrackkitError, match=cause):
        jobs.ingest(folder)


def test_a_model_is_found_from_the_file_that_names_it(deliver, own):
    folder, profile = deliver("A1"), own.with_suffix(".toml")
    assert read_settings(folder, profile).values.model == str(own)
    for typed, found in {"open": "open", r"..\mine.safetensors": str(folder.parent / "mine.safetensors")}.items():
        (folder / "survey.toml").write_text(f"model = '{typed}'")
        assert read_settings(folder, profile).values.model == found
