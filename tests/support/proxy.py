"""An HTTP proxy on loopback that leads one made-up host name to a local server."""

import select
import socket
import socketserver
import threading

HOST = "backend.invalid"


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.heads = []
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        first = self.request.recv(65536)
        if HOST.encode() not in first:
            return
        self.server.heads.append(first.partition(b"\r\n\r\n")[0])
        port = int(first.partition(f"{HOST}:".encode())[2].replace(b"/", b" ").split()[0])
        with socket.create_connection(("127.0.0.1", port)) as server:
            if first.startswith(b"CONNECT"):
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                server.sendall(first)
            other = {server: self.request, self.request: server}
            while (ready := select.select(list(other), [], [], 10)[0]) and (data := ready[0].recv(65536)):
                other[ready[0]].sendall(data)
