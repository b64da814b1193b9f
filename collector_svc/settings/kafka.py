"""How to reach Kafka, for its receiver and its exporter. The keys are the Collector's."""

import importlib.util
import logging
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from collector_svc.settings.network import Address, ClientTls, Listener
from collector_svc.settings.types import AnyCase, NotEmpty, OneOrMany, Section

_USUAL_TOPICS = {"traces": "otlp_spans", "logs": "otlp_logs", "metrics": "otlp_metrics"}
# The client's own lines name no remedy. Its faults also reach a callback, and are worded there.
_SILENT = logging.Logger("kafka", logging.CRITICAL + 1)
_FAULTS = {
    "_AUTHENTICATION": "the broker refused the user or password",
    "_SSL": "the TLS handshake failed",
    "_RESOLVE": "a broker's name does not resolve",
    "_TRANSPORT": "no connection to a broker; check its address, and whether it wants tls or auth",
    "UNKNOWN_TOPIC_OR_PART": "a topic does not exist",
    "_UNKNOWN_TOPIC": "a topic does not exist",
    "_INVALID_ARG": "the client does not accept the settings under tls or auth",
}


def _broker_list(given: object) -> object:
    return given.split(",") if isinstance(given, str) else given


def _topic(name: str) -> str:
    if not (0 < len(name) < 250 and name.isascii() and all(each.isalnum() or each in "._-" for each in name)):
        raise ValueError("a topic's name has up to 249 letters, digits or any of . _ -")
    return name


class Sasl(Section):
    username: str = Field(min_length=1)
    """The user's name."""
    password: SecretStr = Field(min_length=1)
    """It is never logged."""
    mechanism: Annotated[Literal["plain", "scram-sha-256", "scram-sha-512"], AnyCase] = "plain"
    """With `plain` and no `tls`, the password is sent in the clear."""


class KafkaAuth(Section):
    sasl: Sasl


class Topic(Section):
    topic: Annotated[str, AfterValidator(_topic)] | None = None
    """By default `otlp_spans`, `otlp_logs` or `otlp_metrics`."""
    encoding: Annotated[Literal["otlp_proto", "otlp_json"], AnyCase] = "otlp_proto"
    """The format of each message."""

    @model_validator(mode="before")
    @classmethod
    def _as_the_collectors_receiver_has_it(cls, given: object) -> object:
        if isinstance(given, dict) and isinstance(topics := given.get("topics"), list) and len(topics) == 1:
            return {key: value for key, value in given.items() if key != "topics"} | {"topic": topics[0]}
        return given


class KafkaSettings(Section):
    brokers: Annotated[list[Listener], OneOrMany, BeforeValidator(_broker_list)] = Field(min_length=1)
    """Some of the cluster's brokers."""
    traces: Topic = Topic()
    logs: Topic = Topic()
    metrics: Topic = Topic()
    client_id: str = "collector-svc"
    """How the brokers know it."""
    tls: Annotated[ClientTls | None, NotEmpty] = None
    """Off by default; `insecure: false` turns it on. For Kafka it takes no `server_name_override`."""
    auth: Annotated[KafkaAuth | None, NotEmpty] = None

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not importlib.util.find_spec("confluent_kafka"):
            raise ValueError("Kafka needs its client; install collector-svc with the extra `kafka`")
        if self.tls and (self.tls.server_name_override or (self.tls.insecure and self.tls.has_files)):
            raise ValueError(
                "for Kafka, tls takes no server_name_override, and no certificates with insecure"
            )
        if len(set(self.topics.values())) < len(_USUAL_TOPICS):
            raise ValueError("each signal needs a topic of its own")
        return self

    @property
    def topics(self) -> dict[str, str]:
        """By signal."""
        return {signal: getattr(self, signal).topic or usual for signal, usual in _USUAL_TOPICS.items()}

    def is_json(self, signal: str) -> bool:
        return bool(getattr(self, signal).encoding == "otlp_json")

    def describe(self) -> str:
        used = {"logs" if each == "runs" else each for each in getattr(self, "signals", self.topics)}
        topics = ", ".join(topic for signal, topic in self.topics.items() if signal in used)
        return f"{topics} at {','.join(map(Address.__str__, self.brokers))}"

    def client_options(self) -> dict[str, Any]:
        """Certificates are given as text, so that the options differ when one has been renewed."""
        tls = self.tls if self.tls and not self.tls.insecure else None
        options: dict[str, Any] = {
            "bootstrap.servers": ",".join(map(str, self.brokers)),
            "client.id": self.client_id,
            "security.protocol": "sasl_" * bool(self.auth) + ("ssl" if tls else "plaintext"),
            "topic.metadata.refresh.interval.ms": 10_000,  # so that a new topic or partition is soon seen
            "enable.metrics.push": False,
            "logger": _SILENT,
        }
        if tls:
            files = {"ca": tls.ca_file, "certificate": tls.cert_file, "key": tls.key_file}
            options |= {f"ssl.{name}.pem": path.read_text() for name, path in files.items() if path}
        if sasl := self.auth and self.auth.sasl:
            options["sasl.mechanism"], options["sasl.username"] = sasl.mechanism.upper(), sasl.username
            options["sasl.password"] = sasl.password.get_secret_value()
        return options


def fault_text(error: Any) -> str:
    """Of a KafkaError, without the broker's own words."""
    return _FAULTS.get(error.name(), f"Kafka's error {error.name().lstrip('_')}")
