"""A stand-in for the model behind Codex. It answers each prompt, and keeps what it was sent."""

import hashlib
import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def answer_to(prompt):
    return "answer-" + hashlib.sha256(prompt.encode()).hexdigest()[:12]


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.prompts = Counter()
        self.thread = threading.Thread(target=self.serve_forever, args=[0.05])
        self.thread.start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        said = [item for item in request["input"] if item.get("role") == "user"]
        texts = [part["text"] for item in said for part in item["content"]]
        # Each request holds the whole conversation. Codex adds messages of its own in angle
        # brackets, and asks for a title in a fixed format.
        if not (request.get("text") or {}).get("format"):
            self.server.prompts |= Counter(text for text in texts if not text.startswith("<"))
        content = [{"type": "output_text", "text": answer_to(texts[-1] if texts else "")}]
        item = {"type": "message", "role": "assistant", "content": content}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for kind, facts in (
            ("response.created", {"response": {"id": "r"}}),
            ("response.output_item.done", {"item": item}),
            ("response.completed", {"response": {"id": "r"}}),
        ):
            self.wfile.write(
                f"event: {kind}\ndata: {json.dumps({'type': kind, **facts})}\n\n".encode()
            )

    def log_message(self, *_):
        pass
