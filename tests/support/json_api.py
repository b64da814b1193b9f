"""A real HTTP server on loopback that takes JSON, as a chat API or a backend's API for scores does."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


def completion(content, tokens=(1000, 50)):
    text = content if isinstance(content, str) else json.dumps(content)
    usage = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}
    return 200, {"choices": [{"message": {"content": text}}], "usage": usage}


def grade(score, explanation="It fits."):
    return completion({"explanation": explanation, "score": score})


def data_in(call):
    """What a request to the judge holds of the run."""
    return json.loads(call.body["messages"][-1]["content"])


class JsonApi:
    def __init__(self):
        self.calls = []
        self.answer = lambda call: grade(1)  # a status, a body and any headers
        api = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                given = self.rfile.read(int(self.headers["Content-Length"]))
                is_json = self.headers["Content-Type"] == "application/json"
                call = SimpleNamespace(
                    path=self.path, headers=self.headers, body=is_json and json.loads(given)
                )
                api.calls.append(call)
                status, body, *headers = api.answer(call)
                self.send_response(status)
                for name, value in dict(*headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
