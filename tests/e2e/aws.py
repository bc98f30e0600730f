"""A server on loopback that stands for an AWS service, or passes requests on to one."""
import collections
import contextlib
import http.client
import http.server
import json

from destination import LoopbackServer

Request = collections.namedtuple("Request", "method path headers body")
NO_REPLY = None


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        size = int(self.headers["Content-Length"] or 0)
        request = Request(self.command, self.requestline.split()[1], self.headers, self.rfile.read(size))
        reply = self.server.answer(request) if len(request.body) == size else NO_REPLY
        if reply is NO_REPLY:
            self.close_connection = True
            return
        status, body, headers = (*reply, {})[:3]
        body = body if isinstance(body, bytes) else body.encode()
        self.send_response_only(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_PUT = do_HEAD = do_DELETE = do_POST

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


class StandIn(LoopbackServer):
    """`answer` gives a status, a body and perhaps headers for each Request, or NO_REPLY.

    Unless it is replaced, it plays a JSON service whose `operations` each give a reply, or an error's name."""
    request_queue_size = 64

    def __init__(self):
        super().__init__(Handler)
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.operations = {}

    def answer(self, request):
        answer = self.operations[request.headers["X-Amz-Target"].split(".")[1]](json.loads(request.body))
        if isinstance(answer, str):
            return 400, json.dumps({"__type": answer, "message": "no"})
        return 200, json.dumps(answer)


def pass_on(request, port):
    """The answer of the server on that port. The request keeps its Host, and so its signature."""
    try:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request(request.method, request.path, request.body or None, dict(request.headers))
            response = connection.getresponse()
            headers = {name: value for name, value in response.getheaders()
                       if name.lower() not in ("content-length", "transfer-encoding", "connection")}
            return response.status, response.read(), headers
    except (OSError, http.client.HTTPException):
        return NO_REPLY


def xml_error(status, code, message="no"):
    return status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
