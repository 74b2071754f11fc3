"""Prints the models of the service's OpenAPI document as one JSON Schema, for the page's types."""

import json
from unittest.mock import Mock

from msgspec import Struct

from kref.api.app import create_app
from kref.schemas.settings import Settings


def public_models(base=Struct):
    for model in base.__subclasses__():
        module = model.__module__
        if module.startswith(("kref.schemas", "kref.api")) and ".stored" not in module:
            yield model
        yield from public_models(model)


def as_sent(schema, model):
    """A schema says what may be read. In what is sent, a default is always there, or never."""
    properties = schema.get("properties", {})
    if not model.__struct_config__.omit_defaults:
        return schema | {"required": list(properties)} if properties else schema
    for field in properties.values():
        if "default" in field and field["default"] is None:
            field["anyOf"].remove({"type": "null"})
    return schema


def spelt_out(node):
    """The generator knows tuples by their older spelling, and takes any object for a closed one."""
    if "prefixItems" in node:
        node["items"] = node.pop("prefixItems")
    if node.get("type") == "object" and "properties" not in node:
        node.setdefault("additionalProperties", True)
    return node


def document():
    openapi = create_app(Mock(settings=Settings()), Mock()).openapi()
    models = {model.__name__: model for model in public_models()}
    schemas = {
        name: as_sent(schema, models[name])
        for name, schema in openapi["components"]["schemas"].items()
        if name in models
    }
    text = json.dumps({"title": "Api", "type": "object", "definitions": schemas})
    text = text.replace("#/components/schemas/", "#/definitions/")
    return json.loads(text, object_hook=spelt_out)


if __name__ == "__main__":
    print(json.dumps(document()))
