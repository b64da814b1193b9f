from pathlib import Path
from typing import Annotated

import typer

from collector_svc.cli.options import ConfigOption


def check(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="YAML files of policy tests.")],
    config: ConfigOption = None,
) -> None:
    """Run policy tests: what must be absent, present or hashed in an exporter's output. Exits 1 on a failure."""
    from collector_svc.config.loading import load_config
    from collector_svc.inspect.policy_tests import failures_of, read_tests
    from collector_svc.settings.text import printable

    loaded = load_config(config)
    tests = [test for path in files for test in read_tests(path, loaded)]
    failed = 0
    for test in tests:
        failures = failures_of(test, loaded)
        failed += bool(failures)
        print(printable(f"{'FAIL' if failures else 'ok  '} {test.name}"))
        for failure in failures:
            print(printable(f"     {failure}"))
    print(f"{len(tests) - failed:,} passed, {failed:,} failed")
    raise typer.Exit(int(failed > 0))
