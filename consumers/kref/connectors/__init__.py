"""The outside world: Kafka, files, the HTTP inbox and the schema registry."""
