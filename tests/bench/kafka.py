"""The window job through a Kafka broker on this machine, beside kcat."""
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from running import BUILD, PATIENCE, Program, check, free_port, lagline, scratch_folder
from workload import Inputs

PARTITIONS = 4


def has_topic(address: str, topic: str) -> bool:
    """Asking for it creates it."""
    listing = subprocess.run(["kcat", "-b", address, "-L", "-t", topic], capture_output=True, text=True).stdout
    return listing.count("leader 1,") == PARTITIONS


@contextmanager
def running_broker(folder: Path) -> Iterator[tuple[Program, str]]:
    address, controller = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    settings = {"node.id": 1, "process.roles": "broker,controller", "log.dirs": folder / "data",
                "listeners": f"PLAINTEXT://{address},CONTROLLER://{controller}",
                "controller.listener.names": "CONTROLLER", "controller.quorum.voters": f"1@{controller}",
                "num.partitions": PARTITIONS, "offsets.topic.replication.factor": 1,
                "offsets.topic.num.partitions": 1, "group.initial.rebalance.delay.ms": 0}
    config = folder / "broker.properties"
    config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    java = ["java", "-Xmx1g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{BUILD}/kafka/4.1.0/*"]
    subprocess.run([*java, "kafka.tools.StorageTool", "format", "-t", "bGFnbGluZS1iZW5jaC0wMA", "-c", str(config)],
                   check=True, capture_output=True)
    with Program([*java, "kafka.Kafka", str(config)], folder) as broker:
        yield broker, address


def by_kcat(address: str, topic: str, inputs: Inputs) -> float:
    kcat = ["kcat", "-q", "-b", address, "-t", topic]
    with scratch_folder() as folder:
        with Program([*kcat, "-C", "-o", "beginning", "-c", str(inputs.records), "-f", "."], folder) as reader:
            subprocess.run([*kcat, "-P", "-X", "enable.idempotence=true", "-l", str(inputs.json)], check=True)
            reader.process.wait(PATIENCE)
            seconds = time.monotonic() - reader.started
        check("the number of messages", (folder / "stdout").stat().st_size, inputs.records)
    return seconds


def by_lagline(address: str, topic: str, inputs: Inputs) -> float:
    """From when it has joined its group until the last window has closed."""
    def counted() -> int:
        return sum(row["records"] for row in program.rows())

    with scratch_folder() as folder:
        with lagline("kafka.conf", folder, input=folder / "app.log", brokers=address, topic=topic) as program:
            joined = program.until(lambda: "was assigned" in program.log(), interval=0.01)
            (folder / "app.log").hardlink_to(inputs.json)
            seconds = program.until(lambda: counted() >= inputs.records) - joined
        check("the windows' total", counted(), inputs.records)
    return seconds


def kafka(inputs: Inputs, rounds: int) -> None:
    seconds: dict[str, list[float]] = {"kcat": [], "lagline": []}
    with scratch_folder() as folder, running_broker(folder) as (broker, address):
        for number in range(rounds + 1):
            for name, run in (("kcat", by_kcat), ("lagline", by_lagline)):
                topic = f"{name}-{number}"
                broker.until(lambda: has_topic(address, topic))
                seconds[name].append(run(address, topic, inputs))
    # The first round warms Java up.
    alone, own = (inputs.records / statistics.median(taken[1:]) for taken in seconds.values())
    print(f"through Kafka: the window job takes {own:,.0f} records/s, and kcat fills and reads a topic at "
          f"{alone:,.0f}: {own / alone:.2f} times")
