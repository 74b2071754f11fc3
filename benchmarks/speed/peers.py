"""What users would run instead. `python peers.py NAME BROKERS TOPIC` writes to TOPIC.points.

It imports nothing of kref's, since Quix Streams needs an environment of its own.
"""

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
    import orjson

    step = river_pipeline()
    return [orjson.dumps(step(orjson.loads(message))) for message in messages]


def quix(brokers, topic):
    from quixstreams import Application

    app = Application(
        brokers,
        consumer_group=topic,
        auto_offset_reset="earliest",
        loglevel="ERROR",
        producer_extra_config={"linger.ms": 20},
    )
    app.dataframe(app.topic(topic)).apply(three_floats).to_topic(app.topic(f"{topic}.points"))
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


PEERS = {"quix": quix, "bare-kafka-python": bare_kafka_python}

if __name__ == "__main__":
    PEERS[sys.argv[1]](*sys.argv[2:])
