"""The tables of `tables.yaml`."""

from dataclasses import dataclass

from collector_svc.settings.yaml_file import read_packaged


@dataclass(frozen=True)
class Table:
    name: str
    id: str  # with `trace_id`, the column that tells one row from another
    columns: dict[str, str]

    @property
    def empty(self) -> str:
        nulls = ", ".join(f'NULL::{kind} AS "{name}"' for name, kind in self.columns.items())
        return f"(SELECT {nulls} WHERE false)"


TABLES = {name: Table(name, **given) for name, given in read_packaged(__package__, "tables.yaml").items()}
SPANS, LOGS, CONTENT, PASSES, TOTALS = (
    TABLES[name] for name in ("spans", "logs", "content", "runs", "spend")
)
