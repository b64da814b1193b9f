"""The one client of OpenAI-compatible chat APIs, for the judge and for `replay`."""

import asyncio
import os
import ssl
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import msgspec
import openai
from httpx2 import HTTPError

from collector_svc.dialects.chat.parser import ToolCall, parse_tool_calls
from collector_svc.exporters.otlp import address_of
from collector_svc.exporters.protocol import retry_after
from collector_svc.genai.coerce import as_text
from collector_svc.settings.errors import UserError

MAX_RESPONSE_BYTES = 16 * 1024 * 1024
# Parameters that some models refuse, each with the one that they take in its place.
_INSTEAD = {"temperature": None, "max_tokens": "max_completion_tokens"}
# The library fills these from the environment, where they may be meant for another API.
_NOT_INHERITED = ("Authorization", "OpenAI-Organization", "OpenAI-Project")


class ChatFailure(UserError):
    """Its text holds none of the API's own words, which may quote the prompt or the key."""

    def __init__(
        self, text: str, status: int = 0, after: float | None = None, is_timeout: bool = False
    ) -> None:
        super().__init__(text)
        self.status, self.after, self.is_timeout = status, after, is_timeout


class Reply(NamedTuple):
    text: str
    calls: list[ToolCall]
    usage: dict[str, Any]


class ChatApi:
    def __init__(
        self,
        url: str,
        key: str,
        timeout: float,
        retries: int = 0,
        headers: Mapping[str, str] | None = None,
        tls: ssl.SSLContext | bool = True,
        proxy: str | None = None,
        uses_environment: bool = False,
    ) -> None:
        """`url` is what stands before /chat/completions. With `uses_environment`, its proxy settings apply."""
        self.address, self._deadline = address_of(url), timeout * (retries + 1) + 60 * retries
        # A redirect could lead the prompt and the key anywhere.
        http = openai.DefaultAsyncHttpxClient(
            follow_redirects=False,
            verify=tls,
            proxy=proxy,
            trust_env=uses_environment and not self.address.is_loopback,
        )
        base, _, query = url.partition("?")
        self._client = openai.AsyncOpenAI(
            base_url=base,
            api_key="unused",
            timeout=timeout,
            max_retries=retries,
            http_client=http,
            default_query=dict(parse_qsl(query)),
        )
        own = ({"authorization": f"Bearer {key}"} if key else {}) | dict(headers or {})
        unwanted = {*_NOT_INHERITED, *self._client.default_headers} - {"Accept", "Content-Type", "User-Agent"}
        self._headers: dict[str, Any] = dict.fromkeys(unwanted, openai.omit) | {
            name.title(): value for name, value in own.items()
        }
        self._refused: set[tuple[str, str]] = set()  # a model and a parameter

    async def ask(self, request: dict[str, Any], optional: tuple[str, ...] = ()) -> Reply:
        """If the model refuses a parameter that is `optional` or in `_INSTEAD`, it is asked again without it."""
        instead, model = _INSTEAD | dict.fromkeys(optional), request["model"]
        while True:
            names = {name: instead[name] if (model, name) in self._refused else name for name in request}
            try:
                async with asyncio.timeout(self._deadline):
                    return await self._post({new: request[name] for name, new in names.items() if new})
            except openai.APIStatusError as error:
                sent, status = instead.keys() & names.values(), error.status_code
                if status not in (400, 422) or not (
                    named := [name for name in sent if name in error.message]
                ):
                    after = retry_after(error.response.headers)
                    raise ChatFailure(f"{self.address} answered with HTTP {status}", status, after) from None
                self._refused.update((model, name) for name in named)
            except (openai.APITimeoutError, TimeoutError):
                raise ChatFailure(f"no answer from {self.address} in time", is_timeout=True) from None
            except (openai.APIConnectionError, HTTPError) as error:
                raise ChatFailure(f"no answer from {self.address}: {_cause(error)}") from None

    async def aclose(self) -> None:
        await self._client.close()

    async def _post(self, request: dict[str, Any]) -> Reply:
        create, body = self._client.chat.completions.with_streaming_response.create, bytearray()
        # As an extra, the body is sent as it is given.
        async with create(messages=[], model="", extra_body=request, extra_headers=self._headers) as response:
            async for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MAX_RESPONSE_BYTES:
                    break
        try:
            document = msgspec.json.decode(body)
            message = document["choices"][0]["message"]
            text = as_text(message.get("content") or message.get("refusal"))
            calls, usage = parse_tool_calls(message.get("tool_calls")), dict(document.get("usage") or {})
            return Reply(text, calls, usage)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise ChatFailure(f"{self.address} did not answer with a chat completion", 200) from None


def _cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    is_the_systems = (
        isinstance(error, OSError) and (error.errno or 0) > 0 and not isinstance(error, ssl.SSLError)
    )
    return os.strerror(getattr(error, "errno", 0)) if is_the_systems else type(error).__name__
