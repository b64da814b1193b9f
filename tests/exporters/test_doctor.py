import asyncio
import socket

import pytest
import yaml

from collector_svc.exporters.doctor import diagnose_all
from collector_svc.otlp.signals import Signal
from tests.support.backend import Answer
from tests.support.certificates import Certificates
from tests.support.offline import config_from
from tests.support.service import cli

both_transports = pytest.mark.parametrize("transport", ["http", "grpc"])


def fault_of(kind, **settings):
    exporters = config_from({"exporters": {kind: settings}}).exporters
    return asyncio.run(diagnose_all(exporters))[kind]


@pytest.fixture
def certificates(tmp_path):
    return Certificates(tmp_path / "pki")


@pytest.fixture
def unused_port():
    """Bound, so that nothing else can be there, but not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


@both_transports
def test_a_working_backend_passes_and_is_sent_no_data(backend, transport):
    assert fault_of(f"otlp_{transport}", endpoint=backend.urls[transport]) is None
    assert [(call.signal, call.request.ByteSize()) for call in backend.calls] == [
        (each, 0) for each in Signal
    ]


@both_transports
def test_mutual_tls_passes(new_backend, certificates, transport):
    url = new_backend(tls=certificates).urls[transport]
    assert fault_of(f"otlp_{transport}", endpoint=url, tls=certificates.settings("ca_file")) is None


@both_transports
def test_a_name_that_does_not_resolve(monkeypatch, transport):
    def no_such_name(*_):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", no_such_name)
    fault = fault_of(f"otlp_{transport}", endpoint="https://backend.invalid")
    assert fault == "DNS: backend.invalid does not resolve"


@both_transports
def test_a_port_on_which_nothing_listens(unused_port, transport):
    address = "{}:{}".format(*unused_port.getsockname())
    assert f"nothing listens on {address}" in fault_of(f"otlp_{transport}", endpoint=f"http://{address}")


@both_transports
def test_a_port_that_never_answers(unused_port, transport):
    unused_port.listen()
    url = "http://{}:{}".format(*unused_port.getsockname())
    assert fault_of(f"otlp_{transport}", endpoint=url, timeout="100ms").startswith("unavailable")


def test_each_protocol_at_the_others_port(backend):
    assert "this port speaks gRPC" in fault_of("otlp_http", endpoint=backend.urls["grpc"])
    assert "this port does not speak gRPC" in fault_of("otlp_grpc", endpoint=backend.urls["http"])


@both_transports
def test_tls_faults_are_told_apart(new_backend, certificates, transport):
    secure, plain = new_backend(tls=certificates).urls[transport], new_backend().urls[transport]
    kind, trusting = f"otlp_{transport}", {"ca_file": str(certificates.ca)}
    assert "not trusted" in fault_of(kind, endpoint=secure)
    assert "another name" in fault_of(kind, endpoint=secure, tls=trusting | {"server_name_override": "other"})
    assert "tls.cert_file" in fault_of(kind, endpoint=secure, tls=trusting)
    assert "use https://" in fault_of(kind, endpoint=secure.replace("https:", "http:"))
    assert "use http://" in fault_of(kind, endpoint=plain.replace("http:", "https:"), timeout="1s")


@both_transports
@pytest.mark.parametrize(
    ("status", "start"),
    [
        (401, "authentication: the credential is missing"),
        (404, "wrong path or port"),
        (503, "unavailable"),
        (400, "refused"),
    ],
)
def test_an_answer_is_explained(backend, transport, status, start):
    backend.answer = lambda call: Answer(status)
    assert fault_of(f"otlp_{transport}", endpoint=backend.urls[transport]).startswith(start)


@pytest.mark.parametrize(("status", "words"), [(308, "it redirects"), (415, "encoding or compression")])
def test_an_answer_that_only_http_has_is_explained(backend, status, words):
    backend.answer = lambda call: Answer(status)
    assert words in fault_of("otlp_http", endpoint=backend.urls["http"])


@both_transports
@pytest.mark.parametrize("lacking", ["logs", "metrics"])
def test_a_backend_that_lacks_a_signal_fails_only_if_the_config_names_it(backend, transport, lacking):
    backend.answer = lambda call: Answer(404 if call.signal == lacking else 200)
    kind, url = f"otlp_{transport}", backend.urls[transport]
    assert fault_of(kind, endpoint=url) is None
    assert fault_of(kind, endpoint=url, signals="traces") is None
    assert "set signals: [traces]" in fault_of(kind, endpoint=url, signals=["traces", lacking])


def test_a_file_is_checked_without_being_made(tmp_path):
    (tmp_path / "taken").touch()
    assert fault_of("file", path=str(tmp_path / "new" / "out.jsonl")) is None
    assert fault_of("file", path=str(tmp_path / "taken")) is None
    assert "is a directory" in fault_of("file", path=str(tmp_path))
    assert "is not a directory" in fault_of("file", path=str(tmp_path / "taken" / "out.jsonl"))
    assert not (tmp_path / "new").exists()


def test_the_command_reports_every_exporter_and_prints_no_credential(new_backend, tmp_path):
    working, locked = new_backend(), new_backend()
    locked.answer = lambda call: Answer(401, body=call.headers["authorization"].encode())
    exporters = {
        **working.exporter(name="good"),
        **locked.exporter(endpoint=locked.urls["http"] + "?key=hunter2", preset="phoenix", api_key="hunter2"),
        **locked.exporter("grpc", headers={"authorization": "Bearer hunter2"}),
    }
    (tmp_path / "collector.yaml").write_text(yaml.safe_dump({"exporters": exporters}))
    result = cli("doctor", "--config", tmp_path / "collector.yaml")
    assert (result.returncode, result.stderr) == (1, "")
    assert "ok    otlp_http/good" in result.stdout
    assert "the credential was refused (HTTP 401); check api_key" in result.stdout
    assert "the credential was refused (gRPC UNAUTHENTICATED); check headers" in result.stdout
    assert "hunter2" not in result.stdout
