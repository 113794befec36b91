"""A webhook on the loopback, from the standard library."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "s3cret-k3y"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.answering.wait()
        if (status := self.server.status) == 200:
            self.server.pages.append(body)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def webhook(status=200):
    """It has a `url` with a secret, `pages`, a `status`, and an event to clear: `answering`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.pages, server.status, server.answering = [], status, threading.Event()
        server.url = f"json://user:{SECRET}@127.0.0.1:{server.server_port}/{SECRET}"
        server.answering.set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.answering.set()
            server.shutdown()
