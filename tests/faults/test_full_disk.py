import subprocess

import pytest

from tests.support.backend import Answer
from tests.support.spans import request, span
from tests.support.waiting import wait_until


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("needs the right to mount a small file system")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_disk_that_really_fills_drains_and_recovers_even_over_a_restart(small_disk, start_service, backend):
    backend.answer = lambda _: Answer(503)
    service = start_service(
        processors={"redaction": {"content": "retain"}},
        exporters=backend.exporter(),
        service={"state_dir": str(small_disk / "state")},
    )
    statuses = [
        service.post(request(*(span({"gen_ai.prompt": "x" * 50_000}) for _ in range(10)))).status
        for _ in range(300)
    ]
    assert set(statuses) == {200, 503} and service.metric(
        "collector_requests_refused_total", reason="disk_full"
    )
    service.kill()
    backend.answer = lambda _: Answer()
    service.start().wait_until_drained()
    assert len({each.span_id for each in backend.spans}) == 10 * statuses.count(200)
    wait_until(lambda: service.post(request(span())).status == 200, "the service to recover")
