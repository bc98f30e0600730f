"""The benchmark's input: JSON access logs of about 247 bytes a line, one millisecond apart."""
import json
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

FIRST_TIME_UTC = "2020-12-31 15:00:00.000"

SERVICES = "auth billing cart catalog checkout gateway mailer search".split()
LEVELS = {"info": 16, "debug": 2, "warn": 1, "error": 1}
METHODS = {"GET": 3, "POST": 1}
STATUSES = {200: 15, 201: 1, 204: 1, 302: 1, 404: 1, 500: 1}
# Plain text, escaped quotes, an escaped tab and multi-byte characters all occur.
MESSAGES = ["order was confirmed", "no cached copy, asking upstream", 'payment API replied "retry"',
            "支払いが完了しました。", "lock wait on invoices\tms=1200", "session renewed"]


def write(path: Path, count: int) -> None:
    random = Random(1)
    levels, methods = (random.choices(list(table), list(table.values()), k=count) for table in (LEVELS, METHODS))
    statuses = random.choices(list(STATUSES), list(STATUSES.values()), k=count)
    messages = [json.dumps(message, ensure_ascii=False) for message in MESSAGES]
    with path.open("w", encoding="utf-8") as out:
        for n in range(count):
            time = (datetime(2021, 1, 1) + timedelta(milliseconds=n)).isoformat(timespec="milliseconds")
            out.write(
                f'{{"ts":"{time}+0900","seq":{n},"host":"web-{random.randrange(40):02}",'
                f'"service":"{random.choice(SERVICES)}","level":"{levels[n]}",'
                f'"user_id":"u{random.randrange(100_000):06}","http":{{"method":"{methods[n]}",'
                f'"path":"/api/v2/items/{random.randrange(1_000_000)}","status":{statuses[n]}}},'
                f'"duration_ms":{round(random.lognormvariate(3, 1), 2)},"message":{random.choice(messages)}}}\n')
