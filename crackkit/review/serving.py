"""The review page's server. It listens on loopback alone, and takes changes only from its own page."""

import logging
import secrets
import socket
import webbrowser
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import Depends, FastAPI, Header, HTTPException, Request, Response
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel, Field

from crackkit.errors import CrackkitError
from crackkit.report.page import page_template
from crackkit.review.auditing import Queue, mark_checked, open_audit
from crackkit.review.changes import Change, is_repeat, record_of
from crackkit.review.runs import SurveyRun, publish_corrections
from crackkit.review.views import frame_jpeg, unit_view
from crackkit.store import journal
from crackkit.store.audits import read_audit
from crackkit.store.reader import Store, open_store
from crackkit.store.snapshots import pin

PORT, FOUND_UNITS = 4300, 30
_POLICY = (
    "default-src 'none'; script-src 'nonce-{}'; style-src 'unsafe-inline'; img-src 'self' data:; connect-src 'self'"
)


class _Place(BaseModel):
    survey: str
    unit: str
    author: str = Field(default="", max_length=200)


class _Correction(_Place):
    assembly: str  # the one that the page shows, whose ids and places it speaks of
    change: Change


class _Publisher:
    """Publishes behind the page's back, so that a click waits only for its score. Clicks close together share one."""

    def __init__(self, store: Path) -> None:
        self._store, self._thread, self._last = store, ThreadPoolExecutor(1), Future[Any]()
        self._last.set_result(None)
        self.fault: str | None = None

    def soon(self) -> None:
        if self._last.running() or self._last.done():
            self._last = self._thread.submit(self._publish)

    def wait(self) -> None:
        self._last.result()

    def _publish(self) -> None:
        try:
            publish_corrections(self._store)
            self.fault = None
        except Exception as error:
            logging.getLogger(__name__).exception("Publishing failed")
            self.fault = f"The changes are saved, but could not be published: {error}"


def review_app(store: Path | str, queue: Queue, author: str | None = None) -> FastAPI:
    store, token = pin(store).store, secrets.token_urlsafe()
    audit_name, publisher = open_audit(open_store(store), queue), _Publisher(store)
    if journal.behind(pin(store)):
        publisher.soon()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        publisher.wait()

    def own_page(request: Request, x_token: Annotated[str, Header()] = "") -> None:
        """Another site cannot read the token out of our page, and a browser names the site that is asking."""
        own = f"http://{request.headers['host']}"
        if not secrets.compare_digest(x_token.encode(), token.encode()) or request.headers.get("origin", own) != own:
            raise HTTPException(403, "Changes are taken only from the review page. Load it again.")

    app = FastAPI(openapi_url=None, lifespan=lifespan, telemetry={"auto_configure": False})
    # A name that another site has pointed at this machine must not make that site our own.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])

    @app.exception_handler(CrackkitError)
    @app.exception_handler(OSError)
    def refuse(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error)[:1].upper() + str(error)[1:]}, 400)

    @app.get("/")
    def page() -> Response:
        nonce = secrets.token_urlsafe()
        template = page_template("review.html", Path(__file__).with_name("templates"))
        text = template.render(token=token, nonce=nonce, author=journal.signature(author)["author"])
        headers = {"Content-Security-Policy": _POLICY.format(nonce) + "; frame-ancestors 'none'"}
        return HTMLResponse(text, headers=headers | {"Cache-Control": "no-store"})

    @app.get("/queue")
    def the_queue() -> dict[str, Any]:
        audit = read_audit(store, audit_name)
        units = [{name: value for name, value in unit.items() if name != "checked"} for unit in audit["units"]]
        return {"name": audit_name, "units": units}

    @app.get("/record")
    def record() -> Response:
        publisher.wait()
        return _rows(open_store(store), "FROM audits WHERE audit = ?", [audit_name])

    @app.get("/find")
    def find(text: str) -> Response:
        found = "SELECT survey_id, unit_id, pci FROM units WHERE list_bool_and([contains(lower(survey_id || ' ' || "
        found += (
            "unit_id || ' ' || section_id), word) FOR word IN ?]) ORDER BY survey_date DESC, survey_id, along_from_m"
        )
        return _rows(open_store(store), f"{found} LIMIT {FOUND_UNITS}", [text.lower().split() or [""]])

    @app.get("/unit")
    def unit(survey: str, unit: str, along: float | None = None) -> dict[str, Any]:
        run = SurveyRun(pin(store), survey)
        return unit_view(run, run.unit(unit, along)) | {"fault": publisher.fault}

    @app.get("/frame")
    def frame(survey: str, assembly: str, n: int, full: bool = False) -> Response:
        headers = {"Cache-Control": "private, max-age=3600", "Cross-Origin-Resource-Policy": "same-origin"}
        return Response(frame_jpeg(pin(store), survey, assembly, n, full), media_type="image/jpeg", headers=headers)

    @app.post("/correct", dependencies=[Depends(own_page)])
    def correct(asked: _Correction) -> dict[str, Any]:
        run = SurveyRun(pin(store), asked.survey)
        if asked.assembly != run.entry.assembly_id:
            raise CrackkitError("The survey has been measured again since this unit was opened. Load the page again.")
        made = record_of(asked.change, run) | journal.signature(asked.author or author)
        if not is_repeat(made, journal.read_journal(store, asked.survey, run.entry)):
            journal.append(store, {asked.survey: [made]})
        view = unit(asked.survey, asked.unit)
        publisher.soon()
        return view

    @app.post("/check", dependencies=[Depends(own_page)])
    def check(asked: _Place) -> dict[str, Any]:
        run = SurveyRun(pin(store), asked.survey)
        mark_checked(audit_name, run, run.unit(asked.unit), asked.author or author)
        publisher.soon()
        return the_queue()

    return app


def _rows(store: Store, query: str, parameters: list[Any]) -> Response:
    return Response(
        store.sql(query, parameters).to_json(orient="records", date_format="iso"), media_type="application/json"
    )


def serve_review(
    store: Path | str,
    *,
    sample: float | None = None,
    seed: int = 0,
    surveys: Sequence[str] = (),
    routes: Sequence[str] = (),
    author: str | None = None,
    port: int | None = None,
    browser: bool = True,
    tell: Callable[[str], object] = print,
) -> None:
    """Serve the page for auditing and correcting, until interrupted.

    Its queue is a seeded `sample` of so many per cent of the units, or else those that are most worth a look.
    """
    surveys, routes = ([names] if isinstance(names, str) else list(names) for names in (surveys, routes))
    app = review_app(store, Queue(sample, seed, surveys, routes), author)
    with _listening(port) as listener:
        tell(f"Review at {(url := f'http://127.0.0.1:{listener.getsockname()[1]}/')} . Stop with Ctrl-C.")
        if browser:
            webbrowser.open(url)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _listening(port: int | None) -> socket.socket:
    """A second reviewer on one machine gets any free port."""
    try:
        return socket.create_server(("127.0.0.1", PORT if port is None else port))
    except OSError as error:
        if port is not None:
            raise CrackkitError(f"Port {port} cannot be used: {error.strerror}. Give another --port.") from error
        return _listening(0)
