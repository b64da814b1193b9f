"""A real page, on another origin than the service's."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from collector_svc.otlp.json_writer import to_json
from collector_svc.settings.errors import UserError
from tests.support.offline import config_from
from tests.support.spans import request, span

SEND = """async ([url, body, token]) => {
    const headers = {"content-type": "application/json", authorization: "Bearer " + token};
    return fetch(url, {method: "POST", headers, body}).then(reply => reply.status, () => "blocked");
}"""


class EmptyPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<title>shop</title>")


@pytest.fixture
def origin():
    with ThreadingHTTPServer(("127.0.0.1", 0), EmptyPage) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def http(**settings):
    return {"otlp": {"protocols": {"http": settings}}}


def test_only_a_page_of_a_listed_origin_can_send(start_service, backend, origin, page):
    service = start_service(receivers=http(auth={"bearer_token": "right"}), exporters=backend.exporter())
    sent = span()
    page.goto(origin)

    def send(token="right"):
        return page.evaluate(SEND, [f"{service.url()}/v1/traces", to_json(request(sent)).decode(), token])

    assert send() == "blocked"
    assert service.reload({"receivers": http(cors={"allowed_origins": "https://other.example"})})
    assert send() == "blocked"
    assert service.metric("collector_requests_refused_total", reason="origin_not_allowed") == 2
    assert service.reload({"receivers": http(cors={"allowed_origins": [origin.upper() + "/"]})})
    assert (send("wrong"), send()) == (401, 200)
    assert [each.span_id for each in backend.wait_for_spans(1)] == [sent.span_id]


@pytest.mark.parametrize(
    ("listed", "allowed", "refused"),
    [
        ("https://*.shop.example", "https://a.b.shop.example", "https://evilshop.example"),
        ("https://shop.example:443", "https://shop.example", "https://shop.example.evil.example"),
        ("http://[::1]:*", "http://[::1]:5173", "http://1:5173"),
    ],
)
def test_origins_match_as_a_browser_writes_them(listed, allowed, refused):
    cors = config_from({"receivers": http(cors={"allowed_origins": listed})}).protocols["http"].cors
    assert cors.allows(allowed) and not cors.allows(refused)


def test_an_origin_with_a_path_or_no_scheme_is_a_fault():
    with pytest.raises(UserError, match="2 faults"):
        config_from({"receivers": http(cors={"allowed_origins": ["shop.example", "https://a.example/x"]})})
