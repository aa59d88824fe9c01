"""Runs what docs/queries.md says, on a store made from pictures."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from crackkit.store.reader import open_store

DOCS = (Path(__file__).parents[2] / "docs/queries.md").read_text()
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", DOCS, re.DOTALL)


@pytest.fixture
def workplace(surveyed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("STORE").symlink_to(surveyed)
    Path("raters.csv").write_text("unit_id,pci\nA1/increasing/1/0-60,70\n")


def test_each_question_has_an_answer():
    assert ["```" in part for part in re.split(r"\n### \d+\. ", DOCS)[1:]] == [True] * 10


@pytest.mark.parametrize("query", [text for language, text in BLOCKS if language == "sql"])
def test_a_documented_query_finds_rows(workplace, query):
    assert open_store("STORE").sql(query).notna().any(axis=None)


@pytest.mark.parametrize("line", [line for language, text in BLOCKS if language == "sh" for line in text.splitlines()])
def test_a_documented_command_runs(workplace, cli, line):
    words = shlex.split(line)
    assert cli(*words[1:])
    assert "--out" not in words or Path(words[words.index("--out") + 1]).stat().st_size


def test_the_python_example_runs(workplace):
    names = {}
    exec(dict(BLOCKS)["python"], names)
    assert "S1" in set(names["sections"].section_id)


def test_what_was_missed_is_listed(surveyed):
    store = open_store(surveyed)
    assert store["drive_again"][["route", "from_m", "to_m", "coverage"]].to_numpy().tolist() == [["A1", 60, 120, 0.5]]
    assert store["never_driven"].to_numpy().tolist() == [["A1", 120, 180, 0.06]]


def test_a_section_that_one_survey_drove_rolls_up_as_scoring_stored_it(surveyed):
    store = open_store(surveyed)
    stored = store.sql("FROM sections WHERE survey_id != 'A1-2025' ORDER BY route")
    latest = store.sql("FROM latest_sections ORDER BY route")
    shared = stored.columns.intersection(latest.columns)
    pd.testing.assert_frame_equal(latest[shared], stored[shared], check_dtype=False, atol=0.01)


def test_the_crews_list_adds_up_to_the_metres_that_were_priced(surveyed):
    priced, listed = (open_store(surveyed).sql(text) for _, text in BLOCKS if "work = 'seal'" in text)
    assert listed.metres.sum() == pytest.approx(priced.metres.sum(), abs=0.5 * len(priced))
