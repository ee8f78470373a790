"""Read topics to their end with librdkafka and fastavro.

    read_values.py BROKERS REGISTRY TOPIC...

For each event with an after image, print the Python type and the text of its
column v as a line of JSON. The topics have one partition and the key id.
"""

import json
import sys
from contextlib import closing
from datetime import datetime, time
from decimal import Decimal

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext


def text_of(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return json.dumps(value)
        case bytes():
            return "0x" + value.hex()
        case Decimal():
            return format(value, "f")
        case datetime() | time():
            return value.isoformat(timespec="microseconds")
        case {"base_type": base_type, "text": text}:
            return f"{base_type}:{text}"
        case _:
            return str(value)


def main(brokers: str, registry: str, topics: list[str]) -> None:
    deserialize = AvroDeserializer(SchemaRegistryClient({"url": registry}))
    settings = {
        "bootstrap.servers": brokers,
        "group.id": "read-values",
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "isolation.level": "read_committed",
    }
    unfinished = set(topics)
    with closing(Consumer(settings)) as consumer:
        consumer.assign([TopicPartition(topic, 0, 0) for topic in topics])
        while unfinished:
            message = consumer.poll()
            if message is None:
                continue
            topic = message.topic() or ""
            if error := message.error():
                if error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                unfinished.discard(topic)
                continue
            key = deserialize(message.key(), SerializationContext(topic, MessageField.KEY))
            event = deserialize(message.value(), SerializationContext(topic, MessageField.VALUE))
            if event is not None and event["after"] is not None:
                value = event["after"]["v"]
                seen = {"topic": topic, "op": event["op"], "id": key["id"]}
                print(json.dumps(seen | {"type": type(value).__name__, "text": text_of(value)}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3:])
