"""A local HTTP server that gives scripted replies."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


@contextmanager
def serve(replies):
    """Yields the server's URL and the requests that it has had. Each reply is a status and a JSON body."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, reply = replies[len(requests)]
            requests.append(
                {
                    "path": self.path,
                    "headers": self.headers,
                    "body": self.rfile.read(int(self.headers.get("Content-Length", 0))),
                }
            )
            self.send_response(status)
            self.send_header("Retry-After", "0")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


@contextmanager
def teacher():
    """Yields the setting for a teacher that says the same of every passage."""
    reply = {"choices": [{"message": {"content": "This plain text is about things."}}]}
    with serve([(200, reply)] * 99) as (url, _):
        yield f"big@{url}"
