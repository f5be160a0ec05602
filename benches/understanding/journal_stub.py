"""Stands in for the journal's model, so that questions and requests do not pay for learning."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# It tells nothing, so no answer can come from it.
ENTRY = {"role": "assistant", "content": "A conversation took place."}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        is_streamed = json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("stream")
        choice = {"index": 0, "delta" if is_streamed else "message": ENTRY, "finish_reason": "stop"}
        body = json.dumps({"choices": [choice]})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if is_streamed else "application/json")
        self.end_headers()
        self.wfile.write((f"data: {body}\n\ndata: [DONE]\n\n" if is_streamed else body).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serving() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
