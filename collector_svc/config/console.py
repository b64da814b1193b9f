"""The `console` section. Only the command of that name acts on it."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, IPvAnyNetwork, SecretStr, model_validator

from collector_svc.exporters.otlp import HeaderName
from collector_svc.settings.network import Address, Listener
from collector_svc.settings.types import AnyCase, Duration, NotEmpty, OneOrMany, Section

Role = Annotated[Literal["viewer", "reviewer"], AnyCase]
SHORTEST_TOKEN = 16
MAX_NAME_LENGTH = 200


def _hard_to_guess(token: SecretStr) -> SecretStr:
    if len(text := token.get_secret_value().strip()) < SHORTEST_TOKEN:
        raise ValueError(
            f"a token needs {SHORTEST_TOKEN} characters or more; `openssl rand -hex 16` makes one"
        )
    return SecretStr(text)


def _with_a_place_for_the_id(url: str) -> str:
    if not url.startswith(("http://", "https://")) or "{trace_id}" not in url:
        raise ValueError("expected a URL such as https://backend.example/traces/{trace_id}")
    return url


class User(Section):
    name: Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
    """Recorded with their verdicts, and logged when they view content."""
    role: Role = "viewer"
    """A reviewer also sees content, and gives verdicts."""
    token: Annotated[SecretStr, AfterValidator(_hard_to_guess)] | None = None
    """What they sign in with, unless they come through the proxy."""


class Proxy(Section):
    header: HeaderName
    """The header in which a sign-in proxy names the user."""
    addresses: Annotated[list[Annotated[IPvAnyNetwork, "address or network"]], OneOrMany] = Field(
        min_length=1
    )
    """The header is believed only on connections from these."""
    role: Role | None = None
    """For those whom `users` does not name. By default they are refused."""


class ConsoleSettings(Section):
    endpoint: Listener = Address("127.0.0.1", 4319)
    """Where it listens, without TLS."""
    users: list[User] = Field(default_factory=list, max_length=10_000)
    """With no users and no proxy, it prints a link that signs one reviewer in."""
    proxy: Annotated[Proxy | None, NotEmpty] = None
    trace_url: Annotated[str, AfterValidator(_with_a_place_for_the_id)] | None = None
    """A run's page in your tracing backend, with `{trace_id}` in it."""
    timeout: Annotated[Duration, Field(gt=0)] = 20.0
    """A page that takes longer is cut off."""

    @model_validator(mode="after")
    def _tells_users_apart(self) -> Self:
        tokens = [each.token for each in self.users if each.token]
        names = {each.name.casefold() for each in self.users}
        if len(names) < len(self.users) or len(set(tokens)) < len(tokens):
            raise ValueError("two users have the same name or the same token")
        if len(tokens) < len(self.users) and not self.proxy:
            raise ValueError("each user needs a token, since there is no proxy")
        return self
