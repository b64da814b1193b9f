"""How one person's runs are looked up in the archives."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from collector_svc.archive.options import Options
from collector_svc.archive.repair.mending import mending
from collector_svc.archive.storage.files import Files, connect_for_writing, listed


@contextmanager
def reading(options: Options) -> Iterator[Files]:
    with closing(connect_for_writing()) as duck, mending(options, duck) as files, files.catalog.reading():
        yield files


def list_their_runs(files: Files, trace_ids: Iterable[str]) -> None:
    """Makes the table `theirs`, for queries to join."""
    files.duck.execute(f"CREATE TEMP TABLE theirs AS SELECT unnest({listed(trace_ids)}) AS trace_id")
