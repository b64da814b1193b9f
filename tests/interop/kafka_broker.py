"""A real Kafka broker on loopback, with a plain listener and one for SASL over TLS."""

import uuid
from contextlib import contextmanager

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from tests.interop.programs import TOOLS, free_port, run, serving
from tests.support.certificates import Certificates

SIGNALS = ("traces", "logs", "metrics")
USER, PASSWORD = "shop", "pass-of-the-tests"
_JAVA = [
    "java",
    "-Xmx512m",
    "-Djava.net.preferIPv4Stack=true",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-cp",
    f"{TOOLS}/kafka/*",
]


class Broker:
    def __init__(self, directory):
        self.directory, self.certificates = directory, Certificates(directory / "certificates")
        self.ports = {name: free_port() for name in ("PLAINTEXT", "SASL_SSL", "CONTROLLER")}
        self.address, self.secure_address = (
            f"127.0.0.1:{self.ports[each]}" for each in ("PLAINTEXT", "SASL_SSL")
        )
        (directory / "server.pem").write_text(
            self.certificates.key.read_text() + self.certificates.cert.read_text()
        )
        plain = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{self.ports['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in self.ports.items()),
            "advertised.listeners": f"PLAINTEXT://{self.address},SASL_SSL://{self.secure_address}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "log.dirs": directory / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": directory / "server.pem",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": plain,
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            ),
        }
        (directory / "server.properties").write_text(
            "".join(f"{key}={value}\n" for key, value in settings.items())
        )
        scram = f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"
        formatting = [
            "format",
            "-t",
            "MkU3OEVBNTcwNTJENDM2Qk",
            "-c",
            "server.properties",
            "--add-scram",
            scram,
        ]
        run(*_JAVA, "kafka.tools.StorageTool", *formatting, cwd=directory)

    @contextmanager
    def running(self):
        with serving([*_JAVA, "kafka.Kafka", "server.properties"], self.ports["PLAINTEXT"], self.directory):
            yield self

    def new_topics(self, partitions=6, **settings):
        """Settings for a receiver or an exporter, with topics of their own."""
        names = {signal: f"{signal}-{uuid.uuid4().hex}" for signal in SIGNALS}
        admin = AdminClient({"bootstrap.servers": self.address})
        for made in admin.create_topics(
            [NewTopic(name, partitions, config=settings) for name in names.values()]
        ).values():
            made.result()
        return {"brokers": [self.address]} | {signal: {"topic": name} for signal, name in names.items()}

    def put(self, topic, *values):
        producer = Producer({"bootstrap.servers": self.address})
        for value in values:
            producer.produce(topic, value, partition=0)
        assert not producer.flush(30)

    def messages(self, topic):
        with self._reading(topic, "peek") as (consumer, ends):
            consumer.assign([TopicPartition(topic, partition, 0) for partition in ends])
            count = sum(ends.values())
            return consumer.consume(count, 30) if count else []

    def lag(self, topic, group="collector-svc"):
        with self._reading(topic, group) as (consumer, ends):
            committed = consumer.committed([TopicPartition(topic, partition) for partition in ends], 30)
            return sum(ends[each.partition] - max(each.offset, 0) for each in committed)

    @contextmanager
    def _reading(self, topic, group):
        consumer = Consumer(
            {"bootstrap.servers": self.address, "group.id": group, "enable.auto.commit": False}
        )
        try:
            partitions = consumer.list_topics(topic, 30).topics[topic].partitions
            yield (
                consumer,
                {
                    each: consumer.get_watermark_offsets(TopicPartition(topic, each), 30)[1]
                    for each in partitions
                },
            )
        finally:
            consumer.close()
