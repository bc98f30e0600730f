"""HTTP servers on loopback that stand for destinations."""
import collections
import http.server
import json
import ssl
import threading
import time

from running import json_lines

Request = collections.namedtuple("Request", "method path headers body status port")
HANG = None


class LoopbackServer(http.server.ThreadingHTTPServer):
    """Runs within `with`, on a free port. New connections use `tls` once that is set."""
    tls = None

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)

    def get_request(self):
        connection, address = super().get_request()
        return self.tls.wrap_socket(connection, server_side=True) if self.tls else connection, address

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        server = self.server
        size = int(self.headers["Content-Length"])
        body = self.rfile.read(size)
        if len(body) < size:
            return
        status = server.statuses.pop(0) if server.statuses else server.judge(body) or server.usual_status
        server.requests.append(Request(self.command, self.path, self.headers, body, status, self.client_address[1]))
        if status is HANG:
            server.closing.wait()
            return
        if server.gather:
            server.gather.wait(60)
        time.sleep(server.delay)
        self.send_response(status)
        self.send_header("Content-Length", "3")
        self.end_headers()
        self.wfile.write(b"why")

    do_PUT = do_POST

    def log_message(self, *_):
        pass


class Server(LoopbackServer):
    def __init__(self):
        super().__init__(Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.statuses, self.usual_status = [], [], 200
        self.closing = threading.Event()
        self.gather = None
        self.delay = 0
        self.judge = lambda body: None  # may give a status for a request's content

    def numbers(self):
        return [row["n"] for each in self.requests if each.status == 200 for row in json_lines(each.body.decode())]


class JsonHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        size = int(self.headers["Content-Length"] or 0)
        body = self.rfile.read(size)
        with self.server.lock:
            answer = len(body) == size and self.server.answer(self.command, self.path, self.headers, body)
        if not answer:
            self.close_connection = True
            return
        status, reply = answer
        reply = reply if isinstance(reply, bytes) else json.dumps(reply, separators=(",", ":")).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_PUT = do_POST = serve

    def log_message(self, *_):
        pass


class JsonServer(LoopbackServer):
    """A subclass's answer() gives a status and a body, or None to hang up."""

    def __init__(self, tls=None):
        super().__init__(JsonHandler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.lock = threading.Lock()


def tls_with_client_check(certificates):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificates / "ca.crt")
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(certificates / "server.crt", certificates / "server.key")
    return context
