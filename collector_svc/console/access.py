"""Who is asking: by a token, by the cookie that a token earned, or by the word of a sign-in proxy."""

import hmac
import ipaddress
import secrets
import time
from typing import NamedTuple

from aiohttp import web
from pydantic import SecretStr

from collector_svc.config.console import MAX_NAME_LENGTH, ConsoleSettings, User

SESSION_SECONDS = 12 * 3600
MAX_SESSIONS = 10_000  # the oldest then ends


class Person(NamedTuple):
    name: str
    is_reviewer: bool
    form_key: str  # a page of another site cannot know it, and so cannot send our forms


class Access:
    def __init__(self, settings: ConsoleSettings, default_name: str) -> None:
        self._proxy, self._key = settings.proxy, secrets.token_bytes(32)
        self.fresh_token = None if settings.users or settings.proxy else secrets.token_urlsafe(24)
        users = settings.users
        if self.fresh_token:
            users = [User(name=default_name, role="reviewer", token=SecretStr(self.fresh_token))]
        # These two are by digest, so that the time of a look-up tells nothing of a token or a cookie.
        self._by_token = {
            self._signed("token", each.token.get_secret_value()): each for each in users if each.token
        }
        self._sessions: dict[str, tuple[User, float]] = {}  # each with its end, oldest first
        self._by_name = {each.name.casefold(): each for each in users}
        # Browsers share a host's cookies among its ports.
        self.cookie_name = f"collector-console-{secrets.token_hex(4)}"

    def sign_in(self, token: str) -> str | None:
        """Returns the cookie, or None if the token is nobody's."""
        if not (user := self._by_token.get(self._signed("token", token.strip()))):
            return None
        if len(self._sessions) >= MAX_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        cookie = secrets.token_urlsafe(32)
        self._sessions[self._signed("cookie", cookie)] = user, time.time() + SESSION_SECONDS
        return cookie

    def sign_out(self, request: web.Request) -> None:
        self._sessions.pop(self._session_key(request), None)

    def _session_key(self, request: web.Request) -> str:
        return self._signed("cookie", request.cookies.get(self.cookie_name, ""))

    def person_of(self, request: web.Request) -> Person | None:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer" and (user := self._by_token.get(self._signed("token", token.strip()))):
            return self._person(user.name, user.role)
        if (session := self._sessions.get(self._session_key(request))) and time.time() < session[1]:
            return self._person(session[0].name, session[0].role)
        return self._named_by_proxy(request)

    def _named_by_proxy(self, request: web.Request) -> Person | None:
        if not (self._proxy and request.remote):
            return None
        address = ipaddress.ip_address(request.remote)
        address = getattr(address, "ipv4_mapped", None) or address
        names = [each.strip() for each in request.headers.getall(self._proxy.header, [])]
        # With two, the proxy has added its own to one that the client sent.
        if len(names) != 1 or not any(address in each for each in self._proxy.addresses):
            return None
        if user := self._by_name.get(names[0].casefold()):
            return self._person(user.name, user.role)
        is_a_name = 0 < len(names[0]) <= MAX_NAME_LENGTH and names[0].isprintable()
        return self._person(names[0], self._proxy.role) if is_a_name and self._proxy.role else None

    def _person(self, name: str, role: str) -> Person:
        return Person(name, role == "reviewer", self._signed("form", name))

    def _signed(self, purpose: str, text: str) -> str:
        return hmac.new(self._key, f"{purpose} {text}".encode(errors="replace"), "sha256").hexdigest()


def is_same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode())
