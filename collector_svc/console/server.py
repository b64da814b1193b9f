"""Lets a request in, has its page made in a thread and in limited time, and sends that."""

import asyncio
import logging
import os
import re
import signal
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from typing import Any

from aiohttp import web

from collector_svc.console import report_pages, review_pages, run_pages
from collector_svc.console.access import SESSION_SECONDS, Access, Person, is_same
from collector_svc.console.visit import Download, Page, Redirect, TooSlow, Visit
from collector_svc.inspect.archives import Archive
from collector_svc.receivers.connections import listen
from collector_svc.reports.page import templates
from collector_svc.settings.errors import UserError
from collector_svc.settings.network import Address
from collector_svc.settings.types import MIB

logger = logging.getLogger(__name__)

PAGES_AT_ONCE, PAGES_FOR_A_PERSON, MOST_WAITING = 6, 2, 20  # the last is for each person too
MAX_FORM_BYTES = 2 * MIB
Maker = Callable[[Visit], Page | Download | Redirect]

_PAGES: dict[tuple[str, str], Maker] = {
    ("GET", "/"): report_pages.overview,
    ("GET", "/spend"): report_pages.spend,
    ("GET", "/compare"): report_pages.compare,
    ("GET", "/policy"): report_pages.policy,
    ("GET", "/runs"): run_pages.runs,
    ("POST", "/runs"): run_pages.search,
    ("GET", "/runs/{trace}"): run_pages.run,
    ("GET", "/review"): review_pages.listing,
    ("GET", "/review/next"): review_pages.following,
    ("GET", "/review/golden.jsonl"): review_pages.dataset,
    ("GET", "/review/{trace}"): review_pages.case,
    ("POST", "/review/{trace}"): review_pages.give_verdict,
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_STATIC = {
    "page.css": ("text/css", files("collector_svc.reports") / "templates"),
    "console.css": ("text/css", files(__package__) / "static"),
    "console.js": ("text/javascript", files(__package__) / "static"),
    "icon.svg": ("image/svg+xml", files(__package__) / "static"),
}
_is_our_own_path = re.compile(r"/(?![/\\])[!-~]*").fullmatch


class Console:
    def __init__(self, archive: Archive, default_name: str) -> None:
        self._archive, self._settings = archive, archive.config.console
        self.access = Access(self._settings, default_name)
        self._templates = templates(__package__)
        self._templates.globals["trace_url"] = self._settings.trace_url
        self._threads = ThreadPoolExecutor(PAGES_AT_ONCE)
        self._asking: Counter[str] = Counter()
        self._turns: dict[str, asyncio.Semaphore] = {}

    def application(self) -> web.Application:
        app = web.Application(client_max_size=MAX_FORM_BYTES)
        app.on_response_prepare.append(_add_headers)
        app.router.add_get("/healthz", _health)
        app.router.add_get("/static/{name}", _static)
        app.router.add_route("*", "/sign-in", self._sign_in)
        app.router.add_post("/sign-out", self._sign_out)
        for (method, path), make in _PAGES.items():
            app.router.add_route(method, path, self._handler(make))
        app.router.add_get("/{other:.*}", self._handler(None))
        return app

    async def _sign_in(self, request: web.Request) -> web.Response:
        given = await _given(request)
        to = given["to"] if _is_our_own_path(given.get("to", "")) else "/"
        if _is_forged(request) or not (cookie := self.access.sign_in(given.get("token", ""))):
            return self._html(401, "sign_in.html", None, to=to, has_failed="token" in given)
        response = web.Response(status=303, headers={"Location": to})
        name, is_secure = self.access.cookie_name, request.headers.get("X-Forwarded-Proto") == "https"
        response.set_cookie(
            name, cookie, max_age=SESSION_SECONDS, httponly=True, samesite="Lax", secure=is_secure
        )
        return response

    async def _sign_out(self, request: web.Request) -> web.Response:
        response = web.Response(status=303, headers={"Location": "/"})
        if not _is_forged(request):
            self.access.sign_out(request)
            response.del_cookie(self.access.cookie_name)
        return response

    def _handler(self, make: Maker | None) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def handle(request: web.Request) -> web.Response:
            given = {} if _is_forged(request) else await _given(request)
            if not (person := self.access.person_of(request)):
                return self._html(
                    401, "sign_in.html", None, to=request.raw_path, has_failed=False, unsaved=_written(given)
                )
            visit = Visit(self._archive, person, request.path, given)
            if not make:
                return self._problem(404, visit, "There is no such page.")
            if request.path.startswith("/review") and not person.is_reviewer:
                return self._problem(
                    403, visit, "Review shows questions and answers, so it needs the role of reviewer."
                )
            if request.method == "POST" and not _is_intended(request, person, given.get("form_key", "")):
                return self._problem(403, visit, "This form is out of date. Go back and reload the page.")
            if self._asking[person.name] >= MOST_WAITING:
                return self._problem(429, visit, "Too many of your pages are waiting. Try again in a moment.")
            return await self._in_turn(make, visit)

        return handle

    async def _in_turn(self, make: Maker, visit: Visit) -> web.Response:
        name, made = visit.person.name, None
        self._asking[name] += 1
        try:
            async with self._turns.setdefault(name, asyncio.Semaphore(PAGES_FOR_A_PERSON)):
                made = asyncio.get_running_loop().run_in_executor(self._threads, self._respond, make, visit)
                await asyncio.wait([made], timeout=self._settings.timeout)
                while not made.done():
                    visit.stop()
                    await asyncio.wait([made], timeout=0.02)
                return made.result()
        finally:
            self._asking -= Counter([name])
            if name not in self._asking:
                del self._turns[name]

    def _respond(self, make: Maker, visit: Visit) -> web.Response:
        try:
            reply = make(visit)
            if isinstance(reply, Redirect):
                return web.Response(status=303, headers={"Location": reply.to})
            if isinstance(reply, Download):
                headers = {"Content-Disposition": f'attachment; filename="{reply.name}"'}
                return web.Response(text=reply.text, content_type=reply.content_type, headers=headers)
            return self._html(200, reply.template, visit, **reply.values)
        except TooSlow:
            return self._problem(
                503, visit, f"This took over {self._settings.timeout:g} s. Choose a shorter period."
            )
        except UserError as error:
            message = re.sub(r"--(?=[a-z])", "", str(error))  # they are parameters here, and not options
            return self._problem(400, visit, f"{message[:1].upper()}{message[1:]}.")
        except Exception:
            logger.exception("A page failed")
            return self._problem(500, visit, "The page failed. The console's log says where.")

    def _problem(self, status: int, visit: Visit, message: str) -> web.Response:
        return self._html(status, "problem.html", visit, message=message, unsaved=_written(visit.given))

    def _html(self, status: int, template: str, visit: Visit | None, /, **values: Any) -> web.Response:
        text = self._templates.get_template(template).render({"unsaved": []} | values, visit=visit)
        return web.Response(status=status, text=text, content_type="text/html")


async def _given(request: web.Request) -> dict[str, str]:
    try:
        form = await request.post() if request.content_type == "application/x-www-form-urlencoded" else {}
    except (ValueError, LookupError):
        raise web.HTTPBadRequest(text="The form is not in UTF-8.") from None
    query = {key: value for key, value in request.query.items() if key != "form_key"}
    given = {**query, **form, **request.match_info}
    return {key: str(value).replace("\0", "") for key, value in given.items()}


def _written(given: dict[str, str]) -> list[str]:
    """What a reviewer typed, to show again if their form is refused."""
    return [given[key] for key in ("answer", "note") if given.get(key) and "form_key" in given]


def _is_forged(request: web.Request) -> bool:
    site = request.headers.get("Sec-Fetch-Site", "none")
    return request.method == "POST" and site not in ("same-origin", "none")


def _is_intended(request: web.Request, person: Person, form_key: str) -> bool:
    return not _is_forged(request) and is_same(form_key, person.form_key)


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


async def _health(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")


async def _static(request: web.Request) -> web.Response:
    if (name := request.match_info["name"]) not in _STATIC:
        raise web.HTTPNotFound
    content_type, folder = _STATIC[name]
    return web.Response(text=(folder / name).read_text("utf-8"), content_type=content_type)


async def serve(archive: Archive, default_name: str, announce: Callable[[str], None]) -> None:
    """Until SIGINT or SIGTERM. `default_name` is that of the reviewer, if the config names no users."""
    os.nice(5)  # the service may be on the same cores
    console, endpoint = Console(archive, default_name), archive.config.console.endpoint
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    runner = web.AppRunner(console.application(), access_log=None, shutdown_timeout=5)
    try:
        port = (await listen(runner, endpoint, "console.endpoint")).port
        host = "127.0.0.1" if endpoint.host in ("0.0.0.0", "::") else endpoint.host
        token = console.access.fresh_token
        announce(f"http://{Address(host, port)}/" + (f"sign-in?token={token}" if token else ""))
        await stopping.wait()
    finally:
        await runner.cleanup()
