import gc
import os
import tempfile
from concurrent.futures import Future
from contextlib import nullcontext

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

gc.set_threshold(50_000)  # with every library loaded, the usual collections take a noticeable share of the run

# Prefect reads these as it is imported, and must find neither the user's server nor their history.
PREFECT_HOME = tempfile.TemporaryDirectory()
for name in [name for name in os.environ if name.startswith(("PREFECT_", "CRACKKIT_"))]:
    del os.environ[name]
os.environ["PREFECT_HOME"] = PREFECT_HOME.name


def at_once(task, *arguments):
    (future := Future()).set_result(task.fn(*arguments))
    return future


@pytest.fixture(scope="session", autouse=True)
def without_prefect():
    """Flows and tasks run as plain functions, which is ten times as quick. test_flows.py has the real thing."""
    from prefect import Flow, Task

    from crackkit.flows import artifacts, server

    with pytest.MonkeyPatch.context() as patch:
        for kind in (Flow, Task):
            patch.setattr(kind, "__call__", lambda self, *arguments, **named: self.fn(*arguments, **named))
        patch.setattr(Flow, "with_options", lambda self, **options: self)
        patch.setattr(Task, "submit", at_once)
        patch.setattr(server, "connected", nullcontext)
        patch.setattr(artifacts, "_try", lambda *call, **options: None)
        yield
