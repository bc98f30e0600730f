"""What kcat cannot do to a Kafka cluster, through librdkafka's C interface."""
import contextlib
import ctypes
from ctypes import byref, c_char_p, c_int, c_int32, c_int64, c_size_t, c_void_p

from running import DEADLINE

TOPIC, GROUP = 2, 3  # kinds of resource
READ, WRITE, DESCRIBE = 3, 4, 8  # operations
LITERAL, ALLOW, CONSUMER = 3, 3, 1
NO_TEXT = (None, c_size_t(0))  # in place of a buffer for an error message
LIBRARY = ctypes.CDLL("librdkafka.so.1")


class Partition(ctypes.Structure):
    """The start of rd_kafka_topic_partition_t."""
    _fields_ = [("topic", c_char_p), ("partition", c_int32), ("offset", c_int64)]


def call(name, *arguments, returns=c_int):
    function = LIBRARY["rd_kafka_" + name]
    function.restype = returns
    return function(*(each.encode() if isinstance(each, str) else each for each in arguments))


def new(name, *arguments):
    pointer = call(name, *arguments, returns=c_void_p)
    assert pointer, name
    return c_void_p(pointer)


@contextlib.contextmanager
def client(brokers, group="admin"):
    conf = new("conf_new")
    for name, value in {"bootstrap.servers": brokers, "group.id": group, "log_level": "0"}.items():
        assert call("conf_set", conf, name, value, *NO_TEXT) == 0
    handle = new("new", CONSUMER, conf, *NO_TEXT)
    try:
        yield handle
    finally:
        call("destroy", handle)


@contextlib.contextmanager
def first_partition(topic, offset=-1):
    """A list of partition 0 alone, and its entry."""
    partitions = new("topic_partition_list_new", 1)
    entry = call("topic_partition_list_add", partitions, topic, 0, returns=ctypes.POINTER(Partition)).contents
    entry.offset = offset
    try:
        yield partitions, entry
    finally:
        call("topic_partition_list_destroy", partitions)


def commit(brokers, group, topic, offset):
    with client(brokers, group) as handle, first_partition(topic, offset) as (partitions, _):
        assert call("commit", handle, partitions, 0) == 0


def committed(brokers, group, topic):
    """None while the group has no coordinator."""
    with client(brokers, group) as handle, first_partition(topic) as (partitions, entry):
        return entry.offset if call("committed", handle, partitions, DEADLINE * 1000) == 0 else None


def administer(brokers, operation, item):
    with client(brokers) as handle:
        queue = new("queue_new", handle)
        call(operation, handle, byref(item), c_size_t(1), None, queue)
        event = new("queue_poll", queue, DEADLINE * 1000)
        error = call("event_error", event) and call("event_error_string", event, returns=c_char_p)
        call("event_destroy", event)
        call("queue_destroy", queue)
    assert not error, error


def create_topic(brokers, name, partitions, replicas, settings):
    topic = new("NewTopic_new", name, partitions, replicas, *NO_TEXT)
    for key, value in settings.items():
        assert call("NewTopic_set_config", topic, key, str(value)) == 0
    administer(brokers, "CreateTopics", topic)


def grant(brokers, user, operation, kind, name):
    administer(brokers, "CreateAcls",
               new("AclBinding_new", kind, name, LITERAL, f"User:{user}", "*", operation, ALLOW, *NO_TEXT))


def delete_records(brokers, topic, before):
    with first_partition(topic, before) as (partitions, _):
        administer(brokers, "DeleteRecords", new("DeleteRecords_new", partitions))


def has_old_scram():
    return call("version") < 0x02060100
