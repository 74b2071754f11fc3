"""What `kref check` asks of the brokers beyond what a start does. It changes nothing."""

from contextlib import closing

from kref.connectors.kafka.libraries import choose_client, client_name
from kref.connectors.kafka.ownership import lock_groups
from kref.connectors.kafka.topics import find_inputs, find_outputs, is_compacted
from kref.schemas.errors import KrefError
from kref.schemas.settings import Settings
from kref.schemas.settings.kafka import KafkaSettings


def check_rights(settings: Settings, group: str) -> list[str]:
    """Raise if an ACL that the service needs is missing. Returns what else may be amiss."""
    # Only kafka-python gives the rights to a topic or a group that does not exist yet.
    from kref.connectors.kafka.standard import StandardClient

    outputs, locks = list(settings.outputs.values()), lock_groups(settings)
    incidents = settings.incidents_topic
    with closing(choose_client(settings).admin()) as admin:
        absent = sorted({*outputs, incidents} - find_outputs(admin, settings).keys())
    if client_name(settings) != "kafka-python":
        if any(name.lower().startswith("sasl") for name in settings.kafka_option):
            return ["they are not checked when --kafka-option does the signing in"]
        settings = settings.model_copy(update={"kafka_option": {}})
    try:
        with closing(StandardClient(settings).admin()) as asker:
            rights = asker.rights([*settings.topic, *outputs, incidents], [group, *locks])
            # Create may also be granted for the whole cluster.
            refused = [name for name in absent if not asker.may_create(name)]
    except KrefError as error:
        return [f"they could not be checked: {error}"]

    def lacks(kind: str, name: str, operation: str) -> bool:
        return operation.upper() not in rights.get((kind, name), {operation.upper()})

    needed = [("group", group, "Read"), *(("topic", name, "Read") for name in settings.topic)]
    needed += [("topic", name, op) for name in (*outputs, incidents) for op in ("Read", "Write")]
    missing = [need for need in needed if lacks(*need)] + [("topic", n, "Create") for n in refused]
    if any(name != incidents for _, name, _ in missing):
        listed = ", ".join(f"{operation} on {kind} {name}" for kind, name, operation in missing)
        by_prefix = missing[0][0] == "group" and not settings.redis
        hint = " The group's name ends in the state's id, so grant it by prefix." * by_prefix
        raise KrefError(f"This user lacks {listed}.{hint}")
    doubts = []
    if operations := ", ".join(operation for *_, operation in missing):
        doubts.append(f"without {operations} on topic {incidents}, incidents would not get there")
    if lacks("topic", settings.topic[0], "Write"):
        doubts.append(f"POST /v1/records would need Write on topic {settings.topic[0]}")
    if set(absent) - {incidents} and all(lacks("group", lock, "Read") for lock in locks):
        doubts.append(f"without Read on group {locks[-1]}, two services could both claim outputs")
    if hidden := [n for n in outputs if n not in absent and lacks("topic", n, "Describe_Configs")]:
        doubts.append(
            f"without DescribeConfigs on {', '.join(hidden)}, kref would stall on compaction or a "
            "max.message.bytes below 1 MB there"
        )
    return doubts


def output_risks(settings: KafkaSettings) -> list[str]:
    """How the outputs that exist could lose points."""
    with closing(choose_client(settings).admin()) as admin:
        replicas = max(topic.replicas for topic in find_inputs(admin, settings).values())
        outputs = find_outputs(admin, settings)
        risks = [
            f"{name} is compacted, so it keeps only the last message of each key; for all of "
            "them, set its cleanup.policy to delete"
            for name in outputs
            if name != settings.incidents_topic and is_compacted(admin.config(name))
        ]
    return risks + [
        f"{name} has a replication factor of {topic.replicas} and the input of {replicas}, so the "
        "loss of a broker may stop kref"
        for name, topic in outputs.items()
        if topic.replicas < replicas
    ]
