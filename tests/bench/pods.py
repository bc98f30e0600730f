"""The container job's input: ten pods' logs as containerd writes them, and an API that knows those pods."""
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random
from typing import Any

PODS = 10
PIECE = 16384


def pod(number: int) -> dict[str, Any]:
    status = {"name": "app", "containerID": f"containerd://{number:064x}", "restartCount": 0,
              "image": "registry.example/shop/cart:1.4.2", "imageID": f"registry.example/shop/cart@sha256:{7:064x}"}
    return {"metadata": {"name": f"cart-7d9f8b6c5-{number:05}", "namespace": "shop", "uid": f"{number:036x}",
                         "creationTimestamp": "2020-01-01T00:00:00Z",
                         "labels": {"app": "cart", "version": "1.4.2", "pod-template-hash": "7d9f8b6c5"}},
            "spec": {"nodeName": "node-1", "containers": [{"name": "app", "image": status["image"]}]},
            "status": {"podIP": f"10.1.0.{number}", "containerStatuses": [status]}}


def write_logs(folder: Path, count: int, messages: list[str]) -> None:
    """Of `count` records, one in 100 is a Java trace of 16 lines, and one in 2,000 a line in three pieces."""
    random = Random(1)
    frames = [f"\tat com.shop.cart.Step{n}.run(Step{n}.java:{7 * n})" for n in range(15)]
    folder.mkdir()
    for number in range(PODS):
        with (folder / f"{pod(number)['metadata']['name']}_shop_app-{number:064x}.log").open("w") as out:
            records = range(number, count, PODS)
            for n in records:
                time = f"{datetime(2021, 1, 1) + timedelta(milliseconds=n):%Y-%m-%dT%H:%M:%S.%f}{n % 999 + 1:03}Z"
                draw = random.random() if n != records[-1] else 1
                if draw < 0.01:
                    lines = [f"stderr F {line}" for line in [f"java.lang.IllegalStateException: order {n}", *frames]]
                elif draw < 0.0105:
                    lines = [f"stdout P {'x' * PIECE}", f"stdout P {'y' * PIECE}", f"stdout F order {n}"]
                else:
                    lines = [f"stdout F {time[11:23]} INFO [http-{n % 16}] com.shop.cart.Orders - order={n} "
                             f"user=u{random.randrange(100_000):06} {random.choice(messages)}"]
                out.writelines(f"{time} {line}\n" for line in lines)


class ApiHandler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        pods = [pod(number) for number in range(PODS)]
        named = [each for each in pods if self.path.endswith(each["metadata"]["name"])]
        body = json.dumps(named[0] if named else {"metadata": {"resourceVersion": "1"}, "items": pods}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serve_api() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), ApiHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
