"""Loopback stand-ins for an OpenAI-compatible endpoint and for Jev. Only their replies are scripted."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Http(NamedTuple):
    """A reply given as it goes over the wire."""

    status: int
    body: object


class Request(NamedTuple):
    path: str
    key: str
    body: dict

    @property
    def prompt(self):
        return "\n".join(message["content"] for message in self.body["messages"])


def file(path, text):
    return f"{path}\n```python\n{text}```\n"


def completion(text, finish="stop", refusal=None, **usage):
    message = {"role": "assistant", "content": text, "refusal": refusal}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120, **usage}
    body = {"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice]}
    return Http(200, {**body, "usage": usage})


def answers(given, **usage):
    usage = {"input_tokens": 1000, "output_tokens": 40, **usage}
    return Http(200, {"model": "jev-1.13.0", "answers": given, "usage": usage})


def choice(name, **probabilities):
    probabilities = probabilities or {name: 0.9}
    return {"type": "choice", "choice": name, "confidence": 0.8, "probabilities": probabilities}


def failure(status, message="no"):
    return Http(status, {"error": {"message": message}})


@contextmanager
def serve(replies):
    """Answers with each of `replies` in turn, and then with the last. The server has .url and .requests.

    A reply is a chat model's text, an `Http`, or a function from the `Request` to either.
    """
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            key = self.headers.get("Authorization", "").removeprefix("Bearer ")
            requests.append(Request(self.path, key, body))
            reply = replies[min(len(requests), len(replies)) - 1]
            reply = reply(requests[-1]) if callable(reply) else reply
            status, answer = completion(reply) if isinstance(reply, str) else reply
            data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # a client that was killed
        server.root = f"http://127.0.0.1:{server.server_port}"
        server.url, server.requests = f"{server.root}/v1", requests
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
