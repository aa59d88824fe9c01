"""A Prefect server for whoever has none. It listens on loopback, and ends with the process that started it.

Prefect's own temporary server outlives a parent that is killed, and gives up if the machine is slow to start it.
"""

import atexit
import gc
import importlib
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from urllib.request import getproxies

from filelock import FileLock

from crackkit.errors import CrackkitError

from .worker import end_with

START_TIMEOUT_S = 600


@contextmanager
def connected(port: int | None = None) -> Iterator[str]:
    """Point Prefect at the user's server, else at our own. Given a `port`, ours has the scheduler and the web pages."""
    from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

    if url := get_current_settings().api.url:
        _check_users_server(url)
        yield url
    else:
        url = _own_server(port)
        with temporary_settings({PREFECT_API_URL: url}):
            yield url


def _check_users_server(url: str) -> None:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise CrackkitError(
                f"The Prefect server at {url} does not answer ({error}). Start it, or unset PREFECT_API_URL."
            )


@cache
def _own_server(port: int | None) -> str:
    from prefect.settings import get_current_settings

    try:
        listener = socket.create_server(("127.0.0.1", port or 0))
    except OSError as error:
        cure = "Give another --port, or set PREFECT_API_URL to use a server that is running there."
        raise CrackkitError(f"Cannot listen on port {port}: {error.strerror}. {cure}") from error
    origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
    url = f"{origin}/api"
    environment = {
        **os.environ,
        "PREFECT_SERVER_UI_API_URL": url,
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": str(port is not None),
        # By default any web page that the user has open may call it.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": f"{origin},{origin.replace('127.0.0.1', 'localhost')}",
        "PREFECT_SERVER_LOGGING_LEVEL": "CRITICAL",
        # A lease kept in memory would be forgotten in a crash, and its deployment's one slot held for ever.
        "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
        # Prefect would copy its web pages into its own package, which may be root's.
        "PREFECT_UI_STATIC_DIRECTORY": str(get_current_settings().home / "ui"),
        **get_current_settings().to_environment_variables(exclude_unset=True),
    }
    # Prefect's client would otherwise ask the office's proxy for this machine.
    os.environ["no_proxy"] = f"127.0.0.1,{getproxies().get('no', '')}".rstrip(",")
    with _database() as database:
        with listener:
            kind = "temporary" if port is None else "full"
            command = [sys.executable, "-P", "-m", __name__, str(listener.fileno()), kind, str(os.getpid())]
            environment |= database | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
            process = subprocess.Popen(
                command, stdout=subprocess.DEVNULL, pass_fds=[listener.fileno()], env=environment
            )
        atexit.register(_shut_down, process)
        _wait_until_healthy(url)
    return url


@contextmanager
def _database() -> Iterator[dict[str, str]]:
    """Setting up Prefect's database leaves it broken for good if two do it at once, or if one is killed meanwhile.

    So servers start in turn, and a new database takes the usual name only once it is whole.
    """
    from prefect.settings import get_current_settings

    settings, driver = get_current_settings(), "sqlite+aiosqlite:///"
    usual, new = settings.home / "prefect.db", settings.home / "prefect-crackkit.db"
    chosen = settings.server.database.connection_url
    with FileLock(settings.home / "crackkit.lock"):
        if os.path.lexists(usual) or not chosen or chosen.get_secret_value() != f"{driver}{usual}":
            yield {}
            return
        for file in settings.home.glob(f"{new.name}*"):
            file.unlink()
        yield {"PREFECT_SERVER_DATABASE_CONNECTION_URL": f"{driver}{new}"}
        usual.symlink_to(new.name)


def _wait_until_healthy(url: str) -> None:
    """The socket is already listening, so one request waits for exactly as long as the start takes."""
    import httpx

    importlib.import_module(".survey", __package__)  # the time that this takes is free now
    try:
        httpx.get(f"{url}/health", timeout=START_TIMEOUT_S).raise_for_status()
    except httpx.HTTPError as error:
        cure = "Check PREFECT_HOME (by default ~/.prefect) and its database, or set PREFECT_API_URL."
        raise CrackkitError(f"A local Prefect server could not be started ({error}). {cure}") from error


def _shut_down(process: subprocess.Popen[bytes]) -> None:
    process.terminate()  # it still has the last tasks' states to write
    with suppress(subprocess.TimeoutExpired):
        process.wait(5)
    process.kill()
    process.wait()


def _serve(descriptor: str, kind: str, parent: str) -> None:
    end_with(int(parent))
    gc.disable()  # what the imports make is never freed, so collecting meanwhile only costs time
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=kind == "temporary", final=True)
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(app, log_level="error", lifespan="on")
    uvicorn.Server(config).run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    _serve(*sys.argv[1:])
