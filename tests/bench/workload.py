"""The benchmark's input: access logs one millisecond apart in three forms, and the mixed logs of many services."""
import json
import os
from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from random import Random

import msgpack  # type: ignore[import]

import pods

FIRST_TIME_UTC = "2020-12-31 15:00:00.000"

SERVICES = "auth billing cart catalog checkout gateway mailer search".split()
LEVELS = {"info": 16, "debug": 2, "warn": 1, "error": 1}
METHODS = {"GET": 3, "POST": 1}
STATUSES = {200: 15, 201: 1, 204: 1, 302: 1, 404: 1, 500: 1}
# Plain text, escaped quotes, an escaped tab and multi-byte characters all occur.
MESSAGES = ["order was confirmed", "no cached copy, asking upstream", 'payment API replied "retry"',
            "支払いが完了しました。", "lock wait on invoices\tms=1200", "session renewed"]
AGENTS = ["Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0", "curl/8.5.0", "okhttp/4.12.0",
          "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0"]
NGINX_EXPRESSION = (r'^(?<remote>[^ ]*) (?<host>[^ ]*) (?<user>[^ ]*) \[(?<time>[^\]]*)\] '
                    r'"(?<method>[^ "]+) (?<path>[^ "]*) [^"]*" (?<code>[^ ]*) (?<size>[^ ]*) '
                    r'"(?<referer>[^"]*)" "(?<agent>[^"]*)"$')
RECORDS_A_MESSAGE = 1000


def time_of(n: int) -> str:
    return (datetime(2021, 1, 1) + timedelta(milliseconds=n)).isoformat(timespec="milliseconds") + "+0900"


def write_json(path: Path, count: int) -> None:
    random = Random(1)
    levels, methods = (random.choices(list(table), list(table.values()), k=count) for table in (LEVELS, METHODS))
    statuses = random.choices(list(STATUSES), list(STATUSES.values()), k=count)
    messages = [json.dumps(message, ensure_ascii=False) for message in MESSAGES]
    with path.open("w", encoding="utf-8") as out:
        for n in range(count):
            out.write(
                f'{{"ts":"{time_of(n)}","seq":{n},"host":"web-{random.randrange(40):02}",'
                f'"service":"{random.choice(SERVICES)}","level":"{levels[n]}",'
                f'"user_id":"u{random.randrange(100_000):06}","http":{{"method":"{methods[n]}",'
                f'"path":"/api/v2/items/{random.randrange(1_000_000)}","status":{statuses[n]}}},'
                f'"duration_ms":{round(random.lognormvariate(3, 1), 2)},"message":{random.choice(messages)}}}\n')


def write_mixed(path: Path, count: int) -> None:
    """Each line is of one of 48 kinds of event, whose optional fields make hundreds of shapes."""
    random = Random(1)
    words = ["".join(random.choices("etaoinshrdlucmfwyp", k=random.randint(2, 10))) for _ in range(2000)]

    def sentence(length: int) -> str:
        return " ".join(random.choices(words, k=length))

    frames = [f"\tat com.shop.{sentence(3).replace(' ', '.')}(Main.java:{n})\n" for n in range(200)]
    values: list[Callable[[], object]] = [
        lambda: random.randrange(100_000), lambda: round(random.lognormvariate(3, 1), 2), lambda: random.random() < 0.9,
        lambda: random.choice(SERVICES), lambda: f"{random.getrandbits(64):016x}", lambda: random.choice(AGENTS),
        lambda: random.choices(SERVICES, k=random.randrange(4)),
        lambda: [{"id": random.randrange(10_000), "quantity": random.randrange(5)} for _ in range(random.randrange(3))],
        lambda: {"method": random.choice(list(METHODS)), "path": f"/{random.choice(words)}/{random.randrange(10_000)}"}]
    fields = [(f"{word}_{n}", random.choice(values)) for n, word in enumerate(words[:80])]
    kinds = [(random.choice(SERVICES), sentence(random.randint(3, 12)), random.sample(fields, random.randint(3, 9)))
             for _ in range(48)]
    with path.open("w") as out:
        for n in range(count):
            service, message, own = random.choice(kinds)
            record: dict[str, object] = {"ts": time_of(n), "seq": n, "service": service}
            record.update((key, make()) for place, (key, make) in enumerate(own) if place % 3 or random.random() < 0.7)
            record["message"] = f"{message}: {sentence(random.choice([1, 2, 2, 3, 3, 5, 8, 40]))}"
            if random.random() < 0.02:
                first = random.randrange(len(frames) - 30)
                record["stack"] = "".join(frames[first:first + 30])
            out.write(json.dumps(record, separators=(",", ":")) + "\n")


def write_nginx(path: Path, count: int) -> None:
    random = Random(1)
    with path.open("w") as out:
        for second in range(0, count, 1000):
            time = f"{datetime(2021, 1, 1) + timedelta(milliseconds=second):%d/%b/%Y:%H:%M:%S} +0900"
            for status in random.choices(list(STATUSES), list(STATUSES.values()), k=min(1000, count - second)):
                out.write(f'10.{random.randrange(256)}.{random.randrange(256)}.7 - - [{time}] '
                          f'"GET /api/v2/items/{random.randrange(1_000_000)} HTTP/1.1" {status} '
                          f'{random.randrange(9000)} "https://shop.example/{random.choice(SERVICES)}" '
                          f'"{random.choice(AGENTS)}"\n')


def write_forward(path: Path, source: Path) -> None:
    """As PackedForward messages that ask for an acknowledgement, which is what fluentd sends."""
    with source.open("rb") as lines, path.open("wb") as out:
        while part := list(islice(lines, RECORDS_A_MESSAGE)):
            entries = b"".join(msgpack.packb([1609426800, json.loads(line)]) for line in part)
            out.write(msgpack.packb(["app", entries, {"size": len(part), "chunk": str(out.tell())}]))


class Inputs:
    """Each is written when it is first wanted, and is in the page cache whenever it is handed out."""

    def __init__(self, folder: Path, records: int) -> None:
        self.folder, self.records = folder, records

    @property
    def json(self) -> Path:
        return self.cached("json.log", lambda path: write_json(path, self.records))

    @property
    def mixed(self) -> Path:
        return self.cached("mixed.log", lambda path: write_mixed(path, self.records))

    @property
    def nginx(self) -> Path:
        return self.cached("nginx.log", lambda path: write_nginx(path, self.records))

    @property
    def forward(self) -> Path:
        return self.cached("forward.bin", lambda path: write_forward(path, self.json))

    @property
    def containers(self) -> Path:
        return self.cached("containers", lambda path: pods.write_logs(path, self.records, MESSAGES))

    def cached(self, name: str, write: Callable[[Path], None]) -> Path:
        path = self.folder / name
        if not path.exists():
            write(path)
            os.sync()  # or the first measure's syncs would wait for this file
        for each in path.iterdir() if path.is_dir() else [path]:
            with each.open("rb", buffering=0) as file:
                while file.read(1 << 20):
                    pass
        return path

    def spread(self, folder: Path, files: int, records: int) -> None:
        """Deals out the first JSON lines to new files."""
        folder.mkdir()
        with self.json.open("rb") as lines:
            for number in range(files):
                share = (number + 1) * records // files - number * records // files
                (folder / f"{number}.log").write_bytes(b"".join(islice(lines, share)))
