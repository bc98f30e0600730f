"""OTLP's logs for the tests: messages as its JSON has them, a protobuf codec for those, and random requests."""
import base64
import json
import math
import struct

import pytest

PROTOCOLS = pytest.mark.parametrize("protocol", ["http/protobuf", "http/json", "grpc"])
GRPC_PATH = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"
PRINT = """
<match **>
  @type stdout
  <inject>
    time_key at
    time_type unixtime_nanos
  </inject>
  <format>
    @type json
  </format>
</match>
"""

# A * marks a repeated field.
MESSAGES = {name: {int(number): (key, kind) for number, key, kind in (each.split() for each in fields.split(","))}
            for name, fields in {
    "Request": "1 resourceLogs *ResourceLogs",
    "ResourceLogs": "1 resource Resource, 2 scopeLogs *ScopeLogs, 3 schemaUrl text",
    "Resource": "1 attributes *KeyValue, 2 droppedAttributesCount int32, 3 entityRefs *EntityRef",
    "EntityRef": "1 schemaUrl text, 2 type text, 3 idKeys *text, 4 descriptionKeys *text",
    "ScopeLogs": "1 scope Scope, 2 logRecords *LogRecord, 3 schemaUrl text",
    "Scope": "1 name text, 2 version text, 3 attributes *KeyValue, 4 droppedAttributesCount int32",
    "LogRecord": "1 timeUnixNano time, 2 severityNumber int32, 3 severityText text, 5 body AnyValue,"
                 "6 attributes *KeyValue, 7 droppedAttributesCount int32, 8 flags flags, 9 traceId id, 10 spanId id,"
                 "11 observedTimeUnixNano time, 12 eventName text",
    "KeyValue": "1 key text, 2 value AnyValue",
    "AnyValue": "1 stringValue text, 2 boolValue bool, 3 intValue int64, 4 doubleValue double, 5 arrayValue Array,"
                "6 kvlistValue Map, 7 bytesValue bytes",
    "Array": "1 values *AnyValue",
    "Map": "1 values *KeyValue",
    "Response": "1 partialSuccess PartialSuccess",
    "PartialSuccess": "1 rejectedLogRecords int64, 2 errorMessage text",
    "Status": "1 code int32, 2 message text"}.items()}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def json_double(number):
    return number if math.isfinite(number) else json.dumps(number)


# The wire type, and the ways to and from the field's bytes, or its number for a varint.
SCALARS = {
    "text": (2, str.encode, bytes.decode),
    "id": (2, bytes.fromhex, bytes.hex),
    "bytes": (2, base64.b64decode, lambda raw: base64.b64encode(raw).decode()),
    "bool": (0, int, bool),
    "int32": (0, int, int),
    "int64": (0, lambda text: int(text) % 2 ** 64, lambda number: str(number - (number >> 63 << 64))),
    "flags": (5, lambda number: struct.pack("<I", number), lambda raw: struct.unpack("<I", raw)[0]),
    "time": (1, lambda text: struct.pack("<Q", int(text)), lambda raw: str(struct.unpack("<Q", raw)[0])),
    "double": (1, lambda real: struct.pack("<d", float(real)), lambda raw: json_double(struct.unpack("<d", raw)[0]))}


def encode(message, name="Request"):
    out = []
    for number, (key, kind) in MESSAGES[name].items():
        for item in message.get(key, []) if kind[0] == "*" else [message[key]] if key in message else []:
            scalar = SCALARS.get(kind.lstrip("*"))
            wire_type, raw = (scalar[0], scalar[1](item)) if scalar else (2, encode(item, kind.lstrip("*")))
            out += [varint(number << 3 | wire_type),
                    varint(raw) if wire_type == 0 else varint(len(raw)) + raw if wire_type == 2 else raw]
    return b"".join(out)


def decode(data, name="Request"):
    message, at = {}, 0

    def take(size):
        nonlocal at
        at += size
        assert at <= len(data)
        return data[at - size:at]

    def take_varint():
        byte = take(1)[0]
        return byte if byte < 128 else byte - 128 + (take_varint() << 7)

    while at < len(data):
        number, wire_type = divmod(take_varint(), 8)
        raw = take_varint() if wire_type == 0 else take(take_varint() if wire_type == 2 else {1: 8, 5: 4}[wire_type])
        key, kind = MESSAGES[name][number]
        scalar = SCALARS.get(kind.lstrip("*"))
        assert wire_type == (scalar[0] if scalar else 2)
        item = scalar[2](raw) if scalar else decode(raw, kind.lstrip("*"))
        if kind[0] == "*":
            message.setdefault(key, []).append(item)
        else:
            message[key] = item
    return message


def grpc_frame(message, compressed=False):
    return struct.pack(">BI", compressed, len(message)) + message


def pairs(**values):
    return [{"key": key, "value": value} for key, value in values.items()]


def text(value):
    return {"stringValue": value}


def request_of(*records, resource=None):
    return {"resourceLogs": [{"resource": resource or {}, "scopeLogs": [{"scope": {}, "logRecords": list(records)}]}]}


def flattened(requests):
    """Each log record with its resource and scope, since how they are grouped has no meaning."""
    def head(message):
        return {key: value for key, value in message.items() if key not in ("scopeLogs", "logRecords")}
    return [[head(resource), head(scope), record] for request in requests for resource in request["resourceLogs"]
            for scope in resource["scopeLogs"] for record in scope["logRecords"]]


def exactly(requests):
    """As text, in which 1, 1.0 and true differ, as do 0.0 and -0.0."""
    return [json.dumps(each, sort_keys=True) for each in flattened(requests)]


WORDS = ["a", "message", "body", "$bytes", "$$bytes", "bytes", "QUJD", "é\u2028🙂", "\"\\\n\0", "x" * 200, "12"]


def random_pairs(random, depth):
    keys = random.sample(WORDS + [""], random.choice([1, 1, 2, 5]))
    return [{"key": key, "value": random_value(random, depth)} for key in keys]


def random_value(random, depth=0):
    def container(items):
        return {"values": items()} if depth < 4 and random.random() < 0.8 else {}
    size = random.randint(1, 3)
    return random.choice([
        dict,
        lambda: text(random.choice(WORDS + [""])),
        lambda: {"boolValue": random.random() < 0.5},
        lambda: {"intValue": str(random.choice([0, -1, 2 ** 63 - 1, -2 ** 63, 2 ** 53 + 1, random.getrandbits(62)]))},
        lambda: {"doubleValue": json_double(random.choice([0.0, -0.0, 1.0, 5e-324, 1.7976931348623157e308, math.nan,
                                                           math.inf, -math.inf, random.uniform(-1e9, 1e9)]))},
        lambda: {"bytesValue": base64.b64encode(random.randbytes(random.randrange(6))).decode()},
        lambda: {"arrayValue": container(lambda: [random_value(random, depth + 1) for _ in range(size)])},
        lambda: {"kvlistValue": container(lambda: random_pairs(random, depth + 1))}])()


def random_request(random):
    def some(**fields):
        return {key: value for key, value in fields.items() if random.random() < 0.5}

    def attributes():
        return some(attributes=random_pairs(random, 0), droppedAttributesCount=random.choice([1, 2 ** 32 - 1]))

    def time():
        return str(random.choice([1, 2 ** 63 - 1, 2 ** 64 - 1, 10 ** 18] + [random.randrange(1, 2 ** 62)] * 4))

    def record():
        return attributes() | some(
            timeUnixNano=time(), observedTimeUnixNano=time(), severityNumber=random.randint(1, 24),
            severityText=random.choice(["INFO", "odd"]), body=random_value(random), flags=random.choice([1, 2 ** 31]),
            traceId=random.randbytes(16).hex(), spanId=random.randbytes(8).hex(), eventName=random.choice(WORDS))

    def scope_logs():
        return {"scope": attributes() | some(name=random.choice(WORDS), version="1.2"), **some(schemaUrl="scope/1"),
                "logRecords": [record() for _ in range(random.randint(1, 6))]}

    def resource_logs():
        entity = some(schemaUrl="entity/1", type="host", idKeys=["a", ""], descriptionKeys=["b"])
        return {"resource": attributes() | some(entityRefs=[entity]), **some(schemaUrl="resource/1"),
                "scopeLogs": [scope_logs() for _ in range(random.randint(1, 3))]}

    return {"resourceLogs": [resource_logs() for _ in range(random.randint(1, 3))]}


def source(options=""):
    return f"<source>\n@type otlp\nport 0\n{options}\n</source>\n"


def tls_transport(certificates):
    return (f"<transport tls>\ncert_path {certificates}/server.crt\nprivate_key_path {certificates}/server.key\n"
            f"ca_path {certificates}/ca.crt\nclient_cert_auth true\n</transport>")


def output(endpoint, protocol, options="", buffer=""):
    """Without its <match>."""
    return (f"@type otlp\nendpoint {endpoint}\nprotocol {protocol}\n{options}\n"
            f"<buffer>\n@type file\nflush_mode immediate\nretry_wait 0.05\n{buffer}\n</buffer>")
