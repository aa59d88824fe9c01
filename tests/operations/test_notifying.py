import os
import signal

import pytest
from apprise.plugins.custom_json import NotifyJSON

from crackkit.flows.notifying import notifying


@pytest.fixture
def sent(monkeypatch):
    """What a service that takes 200 characters is sent."""
    bodies = []
    monkeypatch.setenv("CRACKKIT_NOTIFY", "json://127.0.0.1:1")
    monkeypatch.setattr(NotifyJSON, "body_maxlen", 200)
    monkeypatch.setattr(NotifyJSON, "send", lambda service, body, **rest: bodies.append(body) or True)
    return bodies


def test_failures_come_first_and_the_text_fits_the_service(jobs, deliver, sent):
    deliver("A1"), (deliver("B2") / "survey.toml").unlink()
    assert len(str(jobs.nightly())) > 200
    assert [(body[:7], len(body) <= 200) for body in sent] == [("FAILED:", True)]


def test_a_cancelled_run_is_notified(sent):
    with pytest.raises(SystemExit), notifying("nightly"):
        os.kill(os.getpid(), signal.SIGTERM)
    assert "cancelled" in sent[0] and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
