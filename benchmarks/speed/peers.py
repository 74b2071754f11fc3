"""What users would run instead. `python peers.py NAME BROKERS TOPIC` writes to TOPIC.points.

It imports nothing of kref's, since Quix Streams needs an environment of its own.
"""

import json
import sys


def three_floats(record):
    return {"x": record["m0"], "y": record["m1"], "z": record["m2"]}


def river_pipeline():
    """Scale, project to 3D and score, learning as it goes. It takes numbers only."""
    from river import anomaly, preprocessing

    scaler = preprocessing.MinMaxScaler()
    projector = preprocessing.GaussianRandomProjector(n_components=3, seed=0)
    trees = anomaly.HalfSpaceTrees(seed=0)

    def step(record):
        numbers = {name: value for name, value in record.items() if isinstance(value, float)}
        scaler.learn_one(numbers)
        scaled = scaler.transform_one(numbers)
        score = trees.score_one(scaled)
        trees.learn_one(scaled)
        return {"point": list(projector.transform_one(scaled).values()), "score": score}

    return step


def river_bytes_to_bytes(messages):
    step = river_pipeline()
    return [json.dumps(step(json.loads(message))).encode() for message in messages]


def quix(brokers, topic, step):
    from quixstreams import Application

    app = Application(brokers, consumer_group=topic, auto_offset_reset="earliest", loglevel="ERROR")
    app.dataframe(app.topic(topic)).apply(step).to_topic(app.topic(f"{topic}.points"))
    app.run()


def bare_kafka_python(brokers, topic):
    from kafka import KafkaConsumer, KafkaProducer

    consumer = KafkaConsumer(
        topic, bootstrap_servers=brokers, group_id=topic, auto_offset_reset="earliest"
    )
    producer = KafkaProducer(bootstrap_servers=brokers, linger_ms=5, batch_size=1 << 18)
    output = f"{topic}.points"
    while True:
        for messages in consumer.poll(100, max_records=5000).values():
            for message in messages:
                producer.send(output, message.value, message.key)


def bare_confluent(brokers, topic):
    from confluent_kafka import Consumer, Producer

    config = {"bootstrap.servers": brokers, "log_level": 0}
    consumer = Consumer({**config, "group.id": topic, "auto.offset.reset": "earliest"})
    consumer.subscribe([topic])
    producer = Producer({**config, "partitioner": "murmur2_random"})
    output = f"{topic}.points"
    while True:
        for message in consumer.consume(1000, 0.005):
            producer.produce(output, message.value(), message.key())
        producer.poll(0)


PEERS = {
    "quix-parse": lambda *where: quix(*where, three_floats),
    "quix-river": lambda *where: quix(*where, river_pipeline()),
    "bare-kafka-python": bare_kafka_python,
    "bare-confluent": bare_confluent,
}

if __name__ == "__main__":
    PEERS[sys.argv[1]](*sys.argv[2:])
