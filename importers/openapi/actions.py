"""One operation as an action of the http driver."""

import re
from typing import Any

import msgspec

from ...connectors.http.checks import action_problems
from ...connectors.http.settings import HttpAction
from ...connectors.http.styles import STYLES
from ...project.values import JsonObject, encode
from .bodies import described, media_kind, preferred, request_body, swagger_style, written_style
from .documents import Documents, Unusable, mapping, text, texts
from .names import unique
from .operations import METHODS, PLACEHOLDER, Operation
from .schemas import Schemas
from .security import Credentials

_DRIVER_HEADERS = (
    "accept",
    "accept-encoding",
    "content-type",
    "content-length",
    "transfer-encoding",
    "host",
    "connection",
    "expect",
)
_IDEMPOTENCY_HEADER = re.compile(r"(x-)?idempotency-key", re.IGNORECASE)


class Actions:
    def __init__(
        self, documents: Documents, schemas: Schemas, credentials: Credentials, skipped: list[str]
    ) -> None:
        self._documents, self._schemas = documents, schemas
        self._credentials, self._skipped = credentials, skipped

    def action(self, operation: Operation, base_url: str) -> JsonObject:
        if operation.method not in METHODS:
            raise Unusable(f"the http driver does not send {operation.method}")
        if (path := operation.path_below(base_url)) is None:
            server = operation.servers[0]
            raise Unusable(f"it is on another server, '{server}'; import it with --only under another --name")
        parameters = [each for each in operation.parameters(self._documents) if self._is_callers(each)]
        body = request_body(operation, parameters, self._documents, self._schemas)
        action: JsonObject = {
            "description": _description(operation),
            "method": operation.method,
            "path": path,
        }
        action |= body.settings if body else {}

        # The path's own placeholders count, whatever the document declares.
        in_path = {each["name"]: each for each in parameters if each["in"] == "path"}
        properties: JsonObject = {}
        required: list[str] = []
        for parameter in (
            *(in_path.get(name, {"in": "path", "name": name}) for name in _placeholders(path)),
            *(each for each in parameters if each["in"] not in ("path", "body", "formdata")),
        ):
            place, wire_name = parameter["in"], parameter["name"]
            if place == "header" and _IDEMPOTENCY_HEADER.fullmatch(wire_name):
                action["idempotency-header"] = wire_name
                continue
            name = wire_name
            if name == "body" or name in properties:
                name = unique(f"{wire_name}_{place}", properties)
            properties[name] = self._param(parameter, f"{operation.label} {wire_name}")
            if name != wire_name and place == "path":
                action["path"] = action["path"].replace(f"{{{wire_name}}}", f"{{{name}}}")
            elif name != wire_name:
                properties[name]["name"] = wire_name
            if place == "path" or parameter.get("required") is True:
                required.append(name)
        if body:
            properties["body"] = body.schema
            required += ["body"] if body.required else []
        if properties:
            listed = {"required": required} if required else {}
            action["params"] = {"type": "object", **listed, "properties": properties}
        for problem in action_problems(msgspec.convert(action, HttpAction), self._schemas.types()):
            raise Unusable(problem.cause.removesuffix("."))
        action |= self._result(operation)
        self._credentials.require(operation)
        return {key: value for key, value in action.items() if value}

    def _is_callers(self, parameter: JsonObject) -> bool:
        place, name = parameter["in"], parameter["name"]
        if place not in (*STYLES, *(("body", "formdata") if self._documents.swagger else ())):
            raise Unusable(f"the parameter '{name}' cannot be in '{place}'")
        is_drivers = place == "header" and name.lower() in _DRIVER_HEADERS
        return not is_drivers and not self._credentials.takes(parameter)

    def _param(self, parameter: JsonObject, where: str) -> JsonObject:
        if content := mapping(parameter.get("content")):
            media = preferred(content)
            declared = mapping(content[media]).get("schema")
            style = {"style": "json"} if media_kind(media) == "json" else {}
        elif "schema" in parameter:
            declared, style = parameter["schema"], written_style(parameter, parameter["in"])
        else:
            declared, style = {"type": "string"} | parameter | {"required": None}, swagger_style(parameter)
        schema = described(self._schemas.convert(declared, where), parameter)
        return schema | {"in": parameter["in"]} | style

    def _result(self, operation: Operation) -> JsonObject:
        """`output`, or `response-type` for an answer that is not JSON."""
        responses = mapping(operation.fields.get("responses"))
        statuses = sorted(status for status in responses if status.startswith("2"))
        if not any(status.startswith(("2", "3")) for status in responses):
            statuses = list(responses.keys() & {"default"})
        try:
            contents = [self._content(operation, responses[status]) for status in statuses if status != "204"]
        except Unusable as error:
            self._skipped.append(f"{operation.label} response: {error}, so the result is untyped")
            return {}
        offered = [media for content in contents for media in content]
        if not offered or operation.method == "HEAD":
            return {}
        if (kind := media_kind(preferred(offered))) != "json":
            return {"response-type": "binary" if kind in ("binary", "multipart") else "text"}
        declared = [mapping(content[preferred(content)]).get("schema") for content in contents if content]
        converted = [self._schemas.convert(schema, f"{operation.label} response") for schema in declared]
        outputs = list({encode(schema): schema for schema in converted if schema}.values())
        output = outputs[0] if len(outputs) == 1 else {"anyOf": outputs} if outputs else {}
        shape = self._schemas.shape(output)
        if shape.get("format") == "binary":
            return {"response-type": "binary"}
        if shape.get("type") == "string" and "json" not in preferred(offered):
            return {"response-type": "text"}
        return {"output": output}

    def _content(self, operation: Operation, response: Any) -> JsonObject:
        followed = self._documents.follow(response)
        if "schema" not in followed:
            return mapping(followed.get("content"))
        return dict.fromkeys(texts(operation.fields.get("produces")) or ["application/json"], followed)


def _placeholders(path: str) -> list[str]:
    return list(dict.fromkeys(PLACEHOLDER.findall(path)))


def _description(operation: Operation) -> str:
    summary, description = text(operation.fields.get("summary")), text(operation.fields.get("description"))
    parts = [description] if description.startswith(summary) else [summary, description]
    deprecated = ["Deprecated."] if operation.fields.get("deprecated") is True else []
    return "\n\n".join(filter(None, [*deprecated, *parts]))
