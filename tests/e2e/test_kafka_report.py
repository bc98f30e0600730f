"""One latency report for a consumer group, on the mock cluster."""
import pytest

from fleet import having
from services import Kafka
from shared_report import check_that_all_name_a_delay_on_one_worker, worker_config


@pytest.fixture
def patient_kafka(kafka, monkeypatch):
    """A worker that a busy machine holds up must not lose its partitions."""
    monkeypatch.setattr(Kafka, "options", lambda self: f'brokers {self.brokers}\n'
                        'rdkafka_options {"session.timeout.ms":8000,"heartbeat.interval.ms":300}')
    return kafka


def test_all_workers_name_a_delay_on_one(patient_kafka, fleet):
    check_that_all_name_a_delay_on_one_worker(patient_kafka, fleet, partitions=3)


def test_a_missing_report_topic_is_logged_and_costs_no_row(kafka, fleet):
    unknown_topic = 3
    topic = kafka.topic(partitions=2)
    kafka.library.rd_kafka_mock_topic_set_error(kafka.cluster, kafka.topic("reports").encode(), unknown_topic)
    node = fleet.node("w1", worker_config(kafka.options(), topic, "reports"))
    kafka.kcat("-P", "-t", topic, stdin='{"service":"cart"}\n')
    node.daemon.until(lambda: having(node.daemon.rows(), count=1, workers=["w1"]))
    node.daemon.until(lambda: "topic reports: it does not exist, or may not be read" in node.daemon.log())
    node.daemon.stop()


def test_the_report_topic_cannot_be_the_streams(configure, lagline):
    configure(worker_config("", "logs", "logs"))
    assert "must not be the stream's own topic" in lagline("-c", "lagline.conf", "--dry-run", status=1).stderr
