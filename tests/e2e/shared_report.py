"""Workers that merge their latency reports through a Kafka topic."""
import json
import re

from fleet import ago, having

PRINT = "<match **>\n@type stdout\nformat json\n</match>"


def worker_config(options, topic, report_topic):
    return f"""
        <stream logs>
          @type kafka
          topic {topic}
          report_topic {report_topic}
          {options}
        </stream>
        <source>
          @type latency
          @id {topic}-report
          stream logs
          window 1s
          threshold 5m
          group_by service
          <stamp event>
            key ts
          </stamp>
        </source>
        {PRINT}
    """


def check_that_all_name_a_delay_on_one_worker(cluster, fleet, partitions):
    topic, report_topic = cluster.topic(partitions=partitions), cluster.topic(partitions=1)
    names = ["w1", "w2", "w3"]
    nodes = [fleet.node(name, worker_config(cluster.options(), topic, report_topic), late_after=60) for name in names]
    written = []

    def rows():
        return [row for node in nodes for row in node.daemon.rows()]

    def shards_of(node):
        return re.findall(r'^lagline_consumer_lag_seconds.*shardId-0*(\d+)"', node.daemon.metrics(), re.MULTILINE)

    def write(partition, count, age):
        cluster.kcat("-P", "-t", topic, "-p", str(partition),
                     stdin=(json.dumps({"service": "cart", "ts": ago(age)}) + "\n") * count)
        written.append(count)

    def all_are_counted():
        return sum(row["count"] for row in rows()) >= sum(written)

    def incidents_on_all():
        for shard in shards_of(nodes[1])[:1]:  # it has none during a rebalance
            write(shard, 20, age=1000)
        found = [having(node.status()["incidents"], status="late", subject="cart", blame="event_to_stream", until=None)
                 for node in nodes]
        return all(found) and [each[0] for each in found]

    until = nodes[0].daemon.until
    until(lambda: all(len(shards_of(node)) == partitions // 3 for node in nodes))
    until(lambda: having(rows(), workers=names, status="idle"))
    for partition in range(partitions):
        write(partition, 200, age=0)
    until(all_are_counted)
    assert all(each["reason"].startswith("On w2: ") for each in until(incidents_on_all))
    until(all_are_counted)
    assert having(rows(), status="late", blame="event_to_stream")
    merged = [(row["window_end"], str(row["group"])) for row in having(rows(), workers=names)]
    assert len(merged) == len(set(merged))
