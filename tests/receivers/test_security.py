import base64
import http.client
import ssl

import grpc
import pytest

from tests.support.certificates import Certificates
from tests.support.service import PROTOBUF
from tests.support.spans import request, span


def both(**settings):
    return {"otlp": {"protocols": {"grpc": settings, "http": settings}}}


def test_a_bearer_token_is_required_and_can_be_changed_live(start_service):
    service = start_service(receivers=both(auth={"bearer_token": "first-token"}))

    def outcomes(header):
        try:
            service.call(request(span()).SerializeToString(), metadata=[("authorization", header)])
            code = grpc.StatusCode.OK
        except grpc.RpcError as error:
            code = error.code()
        return service.post(request(span()), {"Authorization": header}).status, code

    accepted, refused = (200, grpc.StatusCode.OK), (401, grpc.StatusCode.UNAUTHENTICATED)
    assert outcomes("Bearer first-token") == accepted
    assert outcomes("Basic " + base64.b64encode(b"public:first-token").decode()) == accepted
    assert [outcomes(header) for header in ("", "first-token", "Bearer first", "Basic !")] == [refused] * 4
    assert service.reload({"receivers": both(auth={"bearer_token": "second-token"})})
    assert (outcomes("Bearer first-token"), outcomes("Bearer second-token")) == (refused, accepted)
    assert "-token" not in service.log


def test_mutual_tls_admits_only_a_trusted_client_and_certificates_renew_live(start_service, tmp_path):
    old, new = Certificates(tmp_path / "old"), Certificates(tmp_path / "new")
    service = start_service(receivers=both(tls=old.settings("client_ca_file")))

    def over_http(trust, identity):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(trust.ca)
        if identity:
            context.load_cert_chain(identity.cert, identity.key)
        connection = http.client.HTTPSConnection(
            "127.0.0.1", service.ports["http"], context=context, timeout=30
        )
        connection.request("POST", "/v1/traces", b"", PROTOBUF)
        assert connection.getresponse().status == 200

    def over_grpc(trust, identity):
        own = (identity.key.read_bytes(), identity.cert.read_bytes()) if identity else ()
        credentials = grpc.ssl_channel_credentials(trust.ca.read_bytes(), *own)
        with grpc.secure_channel(f"127.0.0.1:{service.ports['grpc']}", credentials) as channel:
            channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")(
                b"", timeout=30
            )

    for trusted, other in ((old, new), (new, old)):
        for send in (over_http, over_grpc):
            send(trusted, trusted)
            for identity in (None, other):
                with pytest.raises((OSError, grpc.RpcError)):
                    send(trusted, identity)
        if trusted is old:
            assert service.reload({"receivers": both(tls=new.settings("client_ca_file"))})
