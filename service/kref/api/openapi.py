"""Puts msgspec's models into FastAPI's OpenAPI document, which by itself knows only pydantic's."""

from typing import Any

import msgspec
from fastapi import FastAPI

from kref.api.answers import Message, Missed
from kref.schemas.report import FeedChunk

_REFERENCE = "#/components/schemas/{name}"


class Models:
    """Describes each route's bodies, and remembers the models that they refer to."""

    def __init__(self) -> None:
        self._components: dict[str, Any] = {}
        for event in FeedChunk, Missed:
            self._schema(event)

    def route(
        self, answers: object, *, takes: object = None, also: dict[int, object] | None = None
    ) -> dict[str, Any]:
        """The arguments of a route's decorator."""
        responses: dict[int | str, Any] = {
            status: self._content(model) for status, model in {200: answers, **(also or {})}.items()
        }
        extra = {"requestBody": {"required": True, **self._content(takes)}} if takes else None
        return {"responses": responses | self.refusals(), "openapi_extra": extra}

    def refusals(self) -> dict[int | str, Any]:
        return {"default": {"description": "A refusal", **self._content(Message)}}

    def add_to(self, app: FastAPI, *, needs_token: bool) -> None:
        """Call this once every route is in place."""
        document = app.openapi()
        components = document.setdefault("components", {})
        components.setdefault("schemas", {}).update(self._components)
        if needs_token:
            components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
            document["security"] = [{"token": []}]

    def _content(self, model: object) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": self._schema(model)}}}

    def _schema(self, model: object) -> dict[str, Any]:
        (schema,), components = msgspec.json.schema_components([model], ref_template=_REFERENCE)
        self._components.update(components)
        return schema
