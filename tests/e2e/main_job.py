"""The input and the rows of the job in conf/latency."""
import json
from datetime import datetime, timezone
from random import Random


def line(number, **fields):
    now = datetime.now(timezone.utc)
    record = {"n": number, "ts": f"{now:%Y-%m-%dT%H:%M:%S}.{now.microsecond // 1000:03}+0000",
              "service": "cart", "user_id": f"u{number % 97}", **fields}
    return json.dumps(record) + "\n"


def append(path, numbers, **fields):
    with path.open("a") as file:
        file.write("".join(line(number, **fields) for number in numbers))


def append_noise(path, numbers):
    """Lines that take over 100 bytes each on disk too, where compression would shrink plain ones to a few."""
    with path.open("a") as file:
        file.write("".join(line(number, noise=Random(number).randbytes(50).hex()) for number in numbers))


def sql_rows(rows):
    return [row for row in rows if "records" in row]


def latency_rows(rows):
    return [row for row in rows if "hops" in row]


def distinct(rows):
    return [json.loads(text) for text in {json.dumps(row) for row in rows}]


def totals(rows):
    """The records that the SQL rows count, and those that the latency rows count."""
    return sum(row["records"] for row in sql_rows(rows)), sum(row["count"] for row in latency_rows(rows))
