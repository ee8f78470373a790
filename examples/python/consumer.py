"""Print the committed events of one of ctcast's topics.

pip install 'confluent-kafka[avro,schemaregistry]'
python consumer.py BROKERS REGISTRY TOPIC
"""

import sys
from contextlib import closing, suppress

from confluent_kafka import Consumer, KafkaException
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext


def describe(row: dict[str, object] | None) -> str:
    if row is None:
        return "none"
    return " ".join(f"{name}={value}" for name, value in row.items())


def consume(brokers: str, registry: str, topic: str) -> None:
    deserialize = AvroDeserializer(SchemaRegistryClient({"url": registry}))
    context = SerializationContext(topic, MessageField.VALUE)
    settings = {
        "bootstrap.servers": brokers,
        "group.id": "ctcast-example-python",
        "auto.offset.reset": "earliest",
        # librdkafka's default, but not that of most other clients.
        "isolation.level": "read_committed",
    }
    with closing(Consumer(settings)) as consumer:
        consumer.subscribe([topic])
        while True:
            message = consumer.poll(1.0)
            if message is None:
                continue
            if message.error():
                raise KafkaException(message.error())
            event = deserialize(message.value(), context)
            # A tombstone follows each delete, for the sake of compaction.
            if event is not None:
                print(event["op"], describe(event["before"]), "->", describe(event["after"]), flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit("usage: python consumer.py BROKERS REGISTRY TOPIC")
    with suppress(KeyboardInterrupt):
        consume(*sys.argv[1:])
