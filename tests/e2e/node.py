"""A simulated Kubernetes node: the files that containerd, Docker and kubelet make of containers' output."""
import gzip
import json
import random
import time
from collections import deque
from datetime import datetime, timedelta, timezone

PIECE = 16384
TRACES = {
    "java": ["java.lang.IllegalStateException: {}", "\tat shop.Cart.add(Cart.java:12)", "\tat Main.run(Main.java:3)",
             "Caused by: java.io.IOException: closed", "\tat shop.Store.put(Store.java:40)", "\t... 2 more"],
    "python": ["Traceback (most recent call last):", '  File "/app/main.py", line 4, in <module>', "    buy(cart)",
               '  File "/app/cart.py", line 9, in buy', "    raise KeyError(item)", "KeyError: '{}'"],
    "go": ["panic: {}", "", "goroutine 1 [running]:", "main.buy(0x0)", "\t/app/cart.go:9 +0x1d", "main.main()",
           "\t/app/main.go:4 +0x13"],
    "ruby": ["/app/cart.rb:9:in `buy': {} (RuntimeError)", "\tfrom /app/cart.rb:2:in `each'",
             "\tfrom /app/main.rb:4:in `<main>'"],
    "js": ["TypeError: {}", "    at buy (/app/cart.js:9:11)", "    at Object.<anonymous> (/app/main.js:4:1)"],
    "php": ["PHP Fatal error:  Uncaught Exception: {} in /app/cart.php:9", "Stack trace:", "#0 /app/main.php(4): buy()",
            "#1 {{main}}", "  thrown in /app/cart.php on line 9"],
}


def now():
    return datetime.now(timezone.utc).isoformat().replace("+00:00", "Z")


def cri_lines(stream, line):
    """containerd cuts a line at a number of bytes, also within a character."""
    data = line.encode()
    pieces = [data[start:start + PIECE] for start in range(0, len(data) or 1, PIECE)]
    return [f"{now()} {stream} {'PF'[n == len(pieces)]} ".encode() + piece + b"\n" for n, piece in enumerate(pieces, 1)]


def docker_lines(stream, line):
    line += "\n"
    return [json.dumps({"log": line[start:start + PIECE], "stream": stream, "time": now()}).encode() + b"\n"
            for start in range(0, len(line), PIECE)]


class Container:
    """One run of a container. `said` has what each stream was given, whether or not it is all written yet."""

    def __init__(self, root, pod, runtime, restarts, rng):
        self.pod, self.runtime, self.restarts, self.rng = pod["metadata"], runtime, restarts, rng
        self.id = f"{rng.getrandbits(256):064x}"
        self.said, self.unwritten = [], {"stdout": deque(), "stderr": deque()}
        self.rotations = 0
        namespace, name, uid = self.pod["namespace"], self.pod["name"], self.pod["uid"]
        in_pods = root / f"var/log/pods/{namespace}_{name}_{uid}/app/{restarts}.log"
        link = root / f"var/log/containers/{name}_{namespace}_app-{self.id}.log"
        self.file = root / f"var/lib/docker/containers/{self.id}/{self.id}-json.log" if runtime == "docker" else in_pods
        for path in (in_pods, link, self.file):
            path.parent.mkdir(parents=True, exist_ok=True)
        self.file.touch()
        if self.file != in_pods:
            in_pods.symlink_to(self.file)
        link.symlink_to(in_pods)

    def status(self):
        return {"name": "app", "containerID": f"{self.runtime}://{self.id}", "restartCount": self.restarts,
                "image": "shop/app:1", "imageID": "shop/app@sha256:1", "ready": True}

    def say(self, count):
        """Plain lines, long lines and traces, each with a name of its own."""
        for _ in range(count):
            name, draw = f"{self.id[:12]}-{len(self.said)}", self.rng.random()
            filler = "long é€ " * self.rng.randint(2000, 6000) if draw < 0.03 else "hello"
            is_trace = draw < 0.01 or draw > 0.85
            template = self.rng.choice(list(TRACES.values())) if is_trace else ["said {}"]
            lines = [line.format(f"{name} {filler}") for line in template]
            stream = self.rng.choice(["stdout", "stderr"])
            self.said.append((stream, "\n".join(lines)))
            encode = docker_lines if self.runtime == "docker" else cri_lines
            self.unwritten[stream].extend(piece for line in lines for piece in encode(stream, line))

    def write(self, share=1.0):
        """Interleaves the streams, and may stop in the middle of a long line or a trace."""
        turns = [stream for stream, lines in self.unwritten.items() for _ in lines]
        self.rng.shuffle(turns)
        with self.file.open("ab") as file:
            file.write(b"".join(self.unwritten[stream].popleft() for stream in turns[:round(share * len(turns))]))

    def rotate(self):
        """Five files are kept, as by default."""
        self.rotations += 1
        self.rotate_as_docker() if self.runtime == "docker" else self.rotate_as_kubelet()
        self.file.touch()

    def rotate_as_docker(self):
        for number in (3, 2, 1):
            if (older := self.file.with_name(f"{self.file.name}.{number}")).exists():
                older.rename(self.file.with_name(f"{self.file.name}.{number + 1}"))
        self.file.rename(self.file.with_name(self.file.name + ".1"))

    def rotate_as_kubelet(self):
        rotated = sorted(self.file.parent.glob(self.file.name + ".*"))
        for path in rotated[:-3]:
            path.unlink()
        for path in rotated[-3:]:
            if path.suffix != ".gz":
                temporary = path.with_name(path.name + ".tmp")
                temporary.write_bytes(gzip.compress(path.read_bytes(), 1))
                temporary.rename(path.with_name(path.name + ".gz"))
                path.unlink()
        stamp = datetime(2026, 1, 1) + timedelta(seconds=10 * self.rotations)
        self.file.rename(self.file.with_name(f"{self.file.name}.{stamp:%Y%m%d-%H%M%S}"))


class Node:
    """`create_pod(name)` gives a pod's object, and `report(container)` does what kubelet does with its status."""

    def __init__(self, root, pods, create_pod, report, seed):
        self.root, self.create_pod, self.report, self.rng = root, create_pod, report, random.Random(seed)
        self.all = []
        self.running = [self.start(create_pod(f"shop-{n}"), ["containerd", "docker"][n % 3 == 2]) for n in range(pods)]

    def start(self, pod, runtime, restarts=0):
        self.all.append(Container(self.root, pod, runtime, restarts, self.rng))
        self.report(self.all[-1])
        return self.all[-1]

    def work(self, messages, rotating):
        """Each container says and writes something, and a share of them is rotated."""
        for container in self.running:
            container.say(messages)
            container.write(self.rng.uniform(0.3, 1))
            if self.rng.random() < rotating:
                container.rotate()
                container.write(self.rng.random())
        # File times go in ticks of the kernel's clock, and no real rotation follows another within one.
        time.sleep(0.02)

    def replace(self, delete_pod):
        """One container starts again, and one pod makes way for another of its name."""
        restarted, recreated = self.rng.sample(range(len(self.running)), 2)
        old = self.running[restarted]
        old.write()
        self.running[restarted] = self.start({"metadata": old.pod}, old.runtime, old.restarts + 1)
        old = self.running[recreated]
        old.write()
        delete_pod(old.pod)
        self.running[recreated] = self.start(self.create_pod(old.pod["name"]), old.runtime)

    def finish(self):
        for container in self.running:
            container.write()
