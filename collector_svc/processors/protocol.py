"""What a processor is, whether built in or added through an entry point."""

from typing import Any, ClassVar, Protocol

from pydantic import BaseModel

from collector_svc.genai.run import Run


class Processor(Protocol):
    # The model of its section under `processors:`. Validating it reads any file that it names,
    # and the result is pickled to the workers.
    Settings: ClassVar[type[BaseModel]]
    # Processors whose results it reads; they must stand before it in `service.pipeline`.
    after: ClassVar[tuple[str, ...]]

    def __init__(self, settings: Any) -> None: ...

    def process(self, run: Run) -> None:
        """Annotate a finished run in place. No I/O; the pipeline owns the run."""
