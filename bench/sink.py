"""The backend of a benchmark. It does as little as it can until the clock has stopped."""

from aiohttp import web

from bench.workloads import CANARIES
from collector_svc.otlp.envelope import count_items, read_groups
from collector_svc.otlp.fragments import split_request
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.views import SpanView


class Sink:
    def __init__(self) -> None:
        self.bodies: list[bytes] = []
        self.others: list[tuple[Signal, bytes]] = []
        self.spans = 0
        self._runner = web.ServerRunner(web.Server(self._take, access_log=None))

    async def start(self) -> str:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def stop(self) -> None:
        await self._runner.cleanup()

    async def _take(self, request: web.BaseRequest) -> web.Response:
        signal, body = Signal(request.path.rpartition("/")[2]), await request.content.read()
        if signal is Signal.TRACES:
            self.bodies.append(body)
            self.spans += count_items(read_groups(body))
        else:
            self.others.append((signal, body))
        return web.Response(content_type="application/x-protobuf")


def spans_by_run(requests: list[bytes]) -> dict[bytes, set[bytes]]:
    runs: dict[bytes, set[bytes]] = {}
    for request in requests:
        for group in read_groups(request):
            for view in map(SpanView.FromString, group.items):
                runs.setdefault(view.trace_id, set()).add(view.span_id)
    return runs


def check_other_signals(sent: list[tuple[Signal, bytes]], received: list[tuple[Signal, bytes]]) -> None:
    for signal in (Signal.LOGS, Signal.METRICS):
        expected, got = (
            sum(split_request(signal, body).accepted for kind, body in each if kind is signal)
            for each in (sent, received)
        )
        if got != expected:
            raise SystemExit(f"{got:,} of {expected:,} {signal.items_name} reached the backend")
    _check_nothing_planted([body for _, body in received])


def check_output(sent: list[bytes], received: list[bytes], probability: float) -> None:
    """A figure counts only if every kept run is whole, enough were kept, and nothing planted came through."""
    expected, got = spans_by_run(sent), spans_by_run(received)
    if broken := sum(spans != expected.get(trace_id) for trace_id, spans in got.items()):
        raise SystemExit(f"{broken} runs are not whole at the backend")
    share = len(got) / len(expected)
    if not (share == 1 if probability == 1 else 0.7 * probability < share < 2 * probability):
        raise SystemExit(f"{share:.2%} of the runs reached the backend, at a probability of {probability}")
    _check_nothing_planted(received)


def _check_nothing_planted(received: list[bytes]) -> None:
    if any(canary in body for body in received for canary in CANARIES):
        raise SystemExit("planted personal data reached the backend")
