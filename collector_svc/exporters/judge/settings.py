"""The judge's section of the config. The client library is loaded only when a judge is opened."""

import time
from collections import Counter
from typing import TYPE_CHECKING, Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, model_validator

from collector_svc.exporters.archive import ArchiveSettings
from collector_svc.exporters.judge.grading import BUILT_IN
from collector_svc.exporters.otlp import HeaderName, HeaderValue, ProxyUrl, address_of
from collector_svc.exporters.protocol import Exporter, ExporterSettings
from collector_svc.genai.facts import Facts
from collector_svc.processors.cost.price_book import PriceBook
from collector_svc.processors.cost.rates import Price
from collector_svc.processors.cost.settings import CostSettings
from collector_svc.record.batches import ANSWERS
from collector_svc.redaction.schema import Schema
from collector_svc.settings.keys import Keys
from collector_svc.settings.network import Address, ClientTls, PemFile
from collector_svc.settings.types import AnyCase, Duration, Fraction, NotEmpty, OneOrMany, RuleName, Section
from collector_svc.settings.validation import unknown_name

if TYPE_CHECKING:
    from collector_svc.exporters.chat_api import ChatApi

_OF_OTHER_EXPORTERS = ("signals", "spans", "review", "sampling")


def chat_url(endpoint: str) -> str:
    """What stands before /chat/completions. Raises ValueError."""
    if not endpoint.strip().isascii():
        raise ValueError("the endpoint must be a URL in ASCII")
    address_of(endpoint.strip())
    parts = urlsplit(endpoint.strip())
    path = parts.path.rstrip("/").removesuffix("/chat/completions") if parts.path.strip("/") else "/v1"
    return parts._replace(path=path, fragment="").geturl()


class Evaluation(Section):
    name: RuleName
    """The name of its scores."""
    prompt: Annotated[str, Field(min_length=1, max_length=20_000)]
    """The criterion, in words. A score of 1 means that the answer meets it."""


def _built_in(given: object) -> object:
    if not isinstance(given, str):
        return given
    if (name := given.strip().lower()) not in BUILT_IN:
        raise ValueError(f"{unknown_name('evaluation', name, BUILT_IN)}. Give your own as {{name, prompt}}")
    return {"name": name, "prompt": BUILT_IN[name]}


class JudgeSettings(ExporterSettings):
    endpoint: Annotated[str, AfterValidator(chat_url)]
    """An OpenAI-compatible API, such as `https://llm.example/v1`."""
    model: Annotated[str, Field(min_length=1)]
    """The model that judges."""
    api_key: HeaderValue | None = None
    """Sent as a bearer token."""
    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)
    """Sent with every request, and never logged."""
    proxy_url: ProxyUrl | None = None
    """An HTTP proxy to connect through."""
    ca_file: Annotated[PemFile | None, NotEmpty] = None
    """Trust this authority in place of the system's."""
    probability: Annotated[Fraction, Field(gt=0)] = 0.05
    """The share of runs that is judged, whatever the sampling keeps."""
    evaluations: Annotated[list[Annotated[Evaluation, BeforeValidator(_built_in)]], OneOrMany] = Field(
        ["correctness"], validate_default=True, min_length=1, max_length=16
    )
    """`correctness`, `faithfulness`, `relevance`, or your own. Each is one request for each answer."""
    daily_budget: Annotated[float, Field(gt=0)] | None = None
    """The most USD that this instance spends on it in a UTC day. The model needs a price."""
    requests_per_minute: Annotated[float, Field(gt=0)] | None = None
    """The most requests that this instance makes."""
    concurrency: Annotated[int, Field(ge=1, le=64)] = 4
    """The most requests at once."""
    max_tokens: Annotated[int, Field(ge=16)] = 2000
    """Of one reply, with any reasoning."""
    timeout: Annotated[Duration, Field(gt=0)] = 60.0
    """For one request."""
    on_full: Annotated[Literal["drop_oldest"], AnyCase] = "drop_oldest"
    """A judge never holds up other telemetry."""

    _costs: CostSettings = PrivateAttr(default_factory=CostSettings)
    _archives: list[ArchiveSettings] = PrivateAttr(default_factory=list)

    @model_validator(mode="after")
    def _fits_a_judge(self) -> Self:
        if given := self.model_fields_set.intersection(_OF_OTHER_EXPORTERS):
            raise ValueError(
                f"{min(given)} does not apply to a judge; `probability` and `when` choose its runs"
            )
        names = Counter(each.name for each in self.evaluations)
        if twice := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"two evaluations are named {twice[0]}")
        self._tls()
        return self

    def attach(self, schema: Schema, costs: CostSettings | None, archives: list[ArchiveSettings]) -> None:
        """The parts of the config that say what it may read, what it costs and who was erased. Raises ValueError."""
        self._costs, self._archives = costs or self._costs, archives
        if not schema.shows_content:
            raise ValueError(
                f"a judge must read questions and answers, but the policy {self.redaction} hides them. Add "
                "`redaction/content: {extends: redaction, content: mask}` under processors, and set "
                "`redaction: redaction/content` here"
            )
        if self.daily_budget and not self.price(self.price_book(), time.time()):
            raise ValueError(
                f"daily_budget needs the price of {self.model} at {self.addresses[0]}, which is not known; "
                "give it in the file of processors.cost.prices"
            )

    @property
    def payloads(self) -> frozenset[str]:
        return frozenset({ANSWERS})

    @property
    def optional_payloads(self) -> frozenset[str]:
        return frozenset()

    @property
    def addresses(self) -> list[Address]:
        return [address_of(self.endpoint)]

    def describe(self) -> str:
        names = ", ".join(each.name for each in self.evaluations)
        return f"{self.model} at {self.endpoint.partition('?')[0]}, on {100 * self.probability:g}% of runs ({names})"

    def price_book(self) -> PriceBook:
        return PriceBook(self._costs.price_file, self._costs.newer_list)

    def price(self, book: PriceBook, now: float) -> Price | None:
        call = Facts(b"", b"", 0, 0, request_model=self.model, address=str(self.addresses[0]))
        return book.find(call, now)[1]

    def client(self, retries: int = 0) -> "ChatApi":
        from collector_svc.exporters.chat_api import ChatApi

        key, proxy = (
            each.get_secret_value().strip() if each else "" for each in (self.api_key, self.proxy_url)
        )
        headers = {name: value.get_secret_value() for name, value in self.headers.items()}
        return ChatApi(
            self.endpoint, key, self.timeout, retries, headers, self._tls().context(), proxy or None
        )

    def open(self, keys: Keys) -> Exporter:
        from collector_svc.exporters.judge.exporter import JudgeExporter

        return JudgeExporter(self, [each.storage(keys) for each in self._archives])

    def _tls(self) -> ClientTls:
        return ClientTls.model_validate({"ca_file": str(self.ca_file)} if self.ca_file else {})
