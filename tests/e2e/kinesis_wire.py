"""For the tests of kinesis_api: a client that speaks CBOR over HTTP/2, as the Java SDK does, and small helpers."""
import collections
import socket

import cbor2
import h2.config
import h2.connection
import h2.events
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.eventstream import EventStreamBuffer
from botocore.exceptions import ClientError

from running import DEADLINE

KEYS = """
<credentials>
  access_key test-key
  secret_key test-secret
</credentials>
"""
CBOR = "application/x-amz-cbor-1.1"


def over_tls(certificates):
    return (f"<transport tls>\ncert_path {certificates}/server.crt\nprivate_key_path {certificates}/server.key\n"
            "</transport>")


def error_of(call, **members):
    with pytest.raises(ClientError) as caught:
        call(**members)
    return caught.value.response["Error"]["Code"].removesuffix("Exception")


def shard(number):
    return f"shardId-{number:012}"


def from_cbor(body):
    """Times stay milliseconds. With their tag, cbor2 would take them for seconds."""
    return cbor2.loads(body.replace(b"Timestamp\xc1\x1b", b"Timestamp\x1b")) if body else None


class Http2Client:
    """One connection. It grants more of a response's window only while that response is read."""

    def __init__(self, port, tls=None):
        self.authority, self.scheme = f"127.0.0.1:{port}", "https" if tls else "http"
        self.socket = socket.create_connection(("127.0.0.1", port), DEADLINE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="127.0.0.1")
        self.http = h2.connection.H2Connection(h2.config.H2Configuration(header_encoding="utf-8"))
        self.http.initiate_connection()
        self.http.increment_flow_control_window(2 ** 30)
        self.arrived = collections.defaultdict(collections.deque)

    def exchange(self):
        self.socket.sendall(self.http.data_to_send())
        received = self.socket.recv(1 << 16)
        assert received, "the connection has closed"
        for event in self.http.receive_data(received):
            self.arrived[getattr(event, "stream_id", 0)].append(event)

    def send(self, operation, members, secret="test-secret"):
        """Returns the number of the request's stream."""
        body = members if isinstance(members, bytes) else cbor2.dumps(members)
        request = AWSRequest("POST", f"{self.scheme}://{self.authority}/", data=body,
                             headers={"Content-Type": CBOR, "X-Amz-Target": f"Kinesis_20131202.{operation}"})
        SigV4Auth(Credentials("test-key", secret), "kinesis", "eu-west-1").add_auth(request)
        stream = self.http.get_next_available_stream_id()
        self.http.send_headers(stream, [(":method", "POST"), (":scheme", self.scheme), (":authority", self.authority),
                                        (":path", "/"), *request.headers.items()])
        rest = memoryview(body)
        while rest:
            if room := min(self.http.local_flow_control_window(stream), self.http.max_outbound_frame_size):
                self.http.send_data(stream, bytes(rest[:room]))
                rest = rest[room:]
            else:
                self.exchange()
        self.http.end_stream(stream)
        return stream

    def next_of(self, stream, *kinds):
        while True:
            while not self.arrived[stream]:
                self.exchange()
            event = self.arrived[stream].popleft()
            assert not isinstance(event, h2.events.StreamReset)
            if isinstance(event, kinds):
                return event

    def head(self, stream):
        return dict(self.next_of(stream, h2.events.ResponseReceived).headers)

    def pieces(self, stream):
        kinds = h2.events.DataReceived, h2.events.StreamEnded
        while isinstance(event := self.next_of(stream, *kinds), h2.events.DataReceived):
            self.http.acknowledge_received_data(event.flow_controlled_length, stream)
            yield event.data

    def reply(self, stream):
        head, members = self.head(stream), from_cbor(b"".join(self.pieces(stream)))
        assert head["content-type"] == CBOR and (head[":status"] != "200") == ("__type" in (members or {}))
        return members

    def call(self, operation, **members):
        return self.reply(self.send(operation, members))

    def subscribe(self, consumer, number, **position):
        """Returns the events after the first, as they come. An error is one too, with its name under __type."""
        self.subscription = stream = self.send("SubscribeToShard", {"ConsumerARN": consumer, "ShardId": shard(number),
                                                                    "StartingPosition": position})
        assert self.head(stream)["content-type"] == "application/vnd.amazon.eventstream"

        def messages():
            buffer = EventStreamBuffer()
            for piece in self.pieces(stream):
                buffer.add_data(piece)
                yield from buffer
        events = messages()
        assert next(events).headers[":event-type"] == "initial-response"
        return (from_cbor(message.payload) for message in events)
