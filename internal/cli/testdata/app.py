"""A web app for the tests of compare. Its one argument says how it behaves."""

import itertools
import os
import random
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODE = sys.argv[1] if len(sys.argv) > 1 else "plain"
COUNT = itertools.count(1)
STARTED = time.monotonic()
MOOD = " ".join(random.choices(["calm", "glad", "shy", "bold"], k=12))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self) -> None:
        status, text = self.answer(next(COUNT))
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def answer(self, count: int) -> tuple[int, str]:
        if MODE == "private":
            if self.headers["Authorization"] != "Bearer open-sesame":
                return 401, "who are you?"
            if self.headers["Host"] != "shop.test" or self.path != "/items?page=2":
                return 404, "no such page"
            return 200, f'{{"id": {count}, "at": {time.time()}, "ok": true}}'
        if MODE == "starting" and time.monotonic() < STARTED + 6:
            return 503, "starting\n"
        if MODE == "by-via" and self.headers["X-Forwarded-For"]:
            return 200, "Hello from behind a proxy\n"
        if MODE == "by-start":
            return 200, f"Hello {MOOD}\n"
        if count > 20 and MODE == "dies":
            print("out of cheese", flush=True)
            os._exit(3)
        if count > 20 and MODE == "hangs":
            time.sleep(60)
        if count > 20 and MODE == "wrong":
            return 200, "Goodbye\n"
        return 200, "Hello World\n"

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


Server(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
