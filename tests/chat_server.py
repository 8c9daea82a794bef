"""A small chat-completions server on 127.0.0.1, whose judge reads a number in each item."""

import json
import math
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def text_of(body):
    content = body["messages"][-1]["content"]
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def worths(body):
    """Return the numbers in "worth 1.5", for the items A and B."""
    return [float(each) for each in re.findall(r"worth:? (-?[\d.]*\d)", text_of(body))[:2]]


def token(text, **chances):
    top = [{"token": k, "logprob": math.log(p) if p else -9999.0} for k, p in chances.items()]
    own = next((each["logprob"] for each in top if each["token"] == text), 0.0)
    return {"token": text, "logprob": own, "top_logprobs": top}


def completion(content, tokens=None, finish="stop", **message):
    choice = {
        "message": {"role": "assistant", "content": content, **message},
        "finish_reason": finish,
        "logprobs": tokens and {"content": tokens},
    }
    return {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 1}}


def error(status, message, code=None, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return status, {"error": {"message": message, "code": code}}, named


def soft(chance):
    letter = "A" if chance >= 0.5 else "B"
    return completion(letter, [token(letter, A=chance, B=1 - chance)])


def honest(body):
    a, b = worths(body)
    return completion("A" if a > b else "B")


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        server, started = self.server, time.monotonic()
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(body)
            server.keys.add(self.headers["Authorization"])
            server.path, server.headers = self.path, self.headers
            server.n_open += 1
            server.most_open = max(server.most_open, server.n_open)
        reply = server.respond(body)
        time.sleep(max(0, started + server.delay - time.monotonic()))
        with server.lock:
            server.n_open -= 1
        if reply is None:  # The connection breaks.
            self.close_connection = True
            return
        status, content, headers = reply if isinstance(reply, tuple) else (200, reply, {})
        if not (is_page := isinstance(content, str)) and status == 200:
            server.served.append((time.monotonic(), body))
        content = (content if is_page else json.dumps(content)).encode()
        self.send_response(status)
        kind = "text/html" if is_page else "application/json"
        for name, value in (
            {"Content-Type": kind, "Content-Length": len(content)} | headers
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *given):
        pass


class ChatServer(ThreadingHTTPServer):
    """`respond` turns a request's body into a completion, an `error`, a page's text, or None.

    `path` and `headers` are those of the last request.
    """

    request_queue_size = 128

    def __init__(self, respond=honest, delay=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond, self.delay, self.lock = respond, delay, threading.Lock()
        self.requests, self.served, self.keys, self.n_open, self.most_open = [], [], set(), 0, 0
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request, address):
        """A client that is killed leaves broken pipes."""

    def __exit__(self, *given):
        self.shutdown()
        self.server_close()
