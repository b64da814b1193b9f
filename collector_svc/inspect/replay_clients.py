"""The model that `replay` asks and the judge that grades it, for code that waits for each answer."""

import asyncio
import os
import re
from collections.abc import Callable
from typing import Self

from collector_svc.answers.exchanges import render_answer
from collector_svc.config.model import Config
from collector_svc.exporters.chat_api import ChatApi, ChatFailure
from collector_svc.exporters.judge import grading
from collector_svc.exporters.judge.settings import chat_url
from collector_svc.genai.tags import Tag
from collector_svc.pii.masker import Masker
from collector_svc.record.stored_run import Row
from collector_svc.review.replay import InvalidGrade
from collector_svc.settings.errors import UserError

KEY_VARIABLE = "COLLECTOR_REPLAY_API_KEY"
RETRIES = 3
_HINTS = {
    **dict.fromkeys((401, 403), f"; put its API key in {KEY_VARIABLE}"),
    404: "; check the endpoint's path and --model",
}


class Clients:
    def __init__(self, endpoint: str, timeout: float) -> None:
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if re.match(r"\s*\w+://[^/?#]*@", endpoint):
            raise UserError(f"put the API key in {KEY_VARIABLE}, not in the endpoint")
        if not re.fullmatch(r"[ -~]*", key):
            raise UserError(f"{KEY_VARIABLE} must be one line of ASCII")
        try:
            self.api = ChatApi(chat_url(endpoint), key, timeout, RETRIES, uses_environment=True)
        except ValueError:
            raise UserError("--endpoint must be a URL, such as http://127.0.0.1:11434/v1") from None
        self._opened, self._runner = [self.api], asyncio.Runner()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._runner:
            for api in self._opened:
                self._runner.run(api.aclose())

    def ask(self, request: Row) -> str:
        try:
            reply = self._runner.run(self.api.ask(request))
        except ChatFailure as failure:
            raise ChatFailure(f"{failure}{_HINTS.get(failure.status, '')}", failure.status) from None
        return render_answer(reply.text, reply.calls) or ""

    def grader(self, config: Config) -> Callable[[Row], grading.Grade]:
        """Of the first judge. It sees no more than its policy lets it see of live answers."""
        if not (judge := next(iter(config.judges.values()), None)):
            raise UserError("--judge needs --config, with a `judge` under its exporters")
        self._opened.append(api := judge.client(RETRIES))
        policy = config.redactions[judge.redaction]
        masker = None if config.schema(judge.redaction).content is Tag.RETAIN else Masker(policy)

        def grade(texts: Row) -> grading.Grade:
            data = {
                name: masker.mask(text).text if masker else text
                for name, text in texts.items()
                if text is not None
            }
            criterion = grading.SAME_MEANING if "expected" in data else grading.BUILT_IN["correctness"]
            request = grading.grading_request(judge.model, judge.max_tokens, criterion, data)
            if graded := grading.read_grade(self._runner.run(api.ask(request, grading.OPTIONAL)).text):
                return graded
            raise InvalidGrade("the judge's reply was not the JSON that was asked for")

        return grade
