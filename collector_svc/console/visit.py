"""One request for a page, as the function that makes the page sees it. That function runs in a thread."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urlencode

from collector_svc.archive.session import Session
from collector_svc.console.access import Person
from collector_svc.inspect.archives import Archive
from collector_svc.processors.cost.settings import CostSettings
from collector_svc.record.pseudonyms import PSEUDONYM, Hasher
from collector_svc.reports.choose import Request
from collector_svc.reports.model import EVALUATION, NONE, Section, Window, now
from collector_svc.settings.errors import UserError

logger = logging.getLogger(__name__)

DEFAULT_PERIOD, ALL_TIME = "30d", "all"
PERIOD_KEYS = ("since", "until", "month")


class Page(NamedTuple):
    template: str
    values: dict[str, Any]


class Download(NamedTuple):
    name: str
    content_type: str
    text: str


class Redirect(NamedTuple):
    to: str


class TooSlow(UserError):
    pass


class Visit:
    def __init__(self, archive: Archive, person: Person, path: str, given: Mapping[str, str]) -> None:
        """`given` has the parts of the path, the query and the form."""
        self.archive, self.person, self.path = archive, person, path
        self.given = {key: value.strip() for key, value in given.items() if value.strip()}
        self.trace = self.given.get("trace", "")
        self.warnings: list[str] = []
        self._session: Session | None = None
        self._is_stopped = False

    @cached_property
    def window(self) -> Window:
        since, until, month = map(self.given.get, PERIOD_KEYS)
        if not (since or until or month):
            since = DEFAULT_PERIOD
        window = Window.parse(None if since == ALL_TIME else since, until, month)
        if window.since and since and since.endswith("d"):  # so that the first day is whole
            return Window(window.since.replace(hour=0, minute=0, second=0, microsecond=0), window.until)
        return window

    @property
    def period(self) -> str:
        """One that gives a chart a fitting number of columns."""
        length = (self.window.until or now()) - self.window.since if self.window.since else timedelta.max
        return "hour" if length <= timedelta(days=2) else "day" if length <= timedelta(days=100) else "week"

    def url(self, path: str, /, **query: Any) -> str:
        """It keeps this page's period, unless the query has one."""
        kept = {} if query.keys() & PERIOD_KEYS else {key: self.given.get(key) for key in PERIOD_KEYS}
        encoded = urlencode({key: value for key, value in (kept | query).items() if value})
        return f"{path}?{encoded}" if encoded else path

    def here(self, **changes: Any) -> str:
        left_out = PERIOD_KEYS if changes.keys() & PERIOD_KEYS else ()
        return self.url(self.path, **{k: v for k, v in self.given.items() if k not in left_out} | changes)

    @contextmanager
    def read(self, window: Window | None = None) -> Iterator[Session]:
        """A viewer's session opens no content, so no page can show them any."""
        window = window or Window()
        with self.archive.storage.read(window.since, window.until) as session:
            session.opens_content, session.logs_warnings = self.person.is_reviewer, False
            self._session, self.warnings = session, session.warnings
            try:
                yield session
            except Exception:
                if self._is_stopped:  # the archive would take it for damage, and check every file
                    raise TooSlow from None
                raise
            finally:
                self._session = None

    def report(self, session: Session, *words: str, by: str = "", period: str | None = None) -> Section:
        """As the `report` command makes it."""
        if self._is_stopped:
            raise TooSlow
        config, request = self.archive.config, Request.parse(list(words), [by], period, self.window)
        budgets = config.budgets() if request.kind == "budgets" else []
        return request.sections(
            session, self.archive.settings.slo, budgets, config.cost or CostSettings(), None
        )[0]

    def pseudonym(self, user: str) -> str:
        """For a link, since a policy may have retained the id itself."""
        is_no_id = PSEUDONYM.fullmatch(user) or user in (NONE, EVALUATION)
        return user if is_no_id else Hasher(self.archive.config.service.keys.current).identity(user)

    def log_viewing(self, what: str) -> None:
        logger.info("%s viewed the content of %s", self.person.name, what)

    def stop(self) -> None:
        """From another thread. It ends only the query that is running, so call it until the page has ended."""
        self._is_stopped = True
        if session := self._session:
            session.interrupt()
