"""The tools on the official SDK, without sessions: any worker answers any request."""

import inspect
from importlib.metadata import version
from typing import Any, NamedTuple

import mcp.types as types
import msgspec
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Message

from ...errors.entry import AppError, near_names, quoted
from ...errors.render import as_app_error, refusal_body
from ...project.values import JsonObject, decode, encode, exact_number
from ...resolvers import runs
from ...resolvers.context import Context
from ..exchange import Exchange, read_json
from ..log import FailureLog
from ..rest.schemas import object_of
from ..rest.serve import answer_body
from .tools import TOOLS, Tool, run_flow

_REQUEST = "clearfault.mcp"  # in the scope

_INSTRUCTIONS = (
    "A gateway to APIs, databases and files. Start with list_connectors, then describe_connector. "
    "A failure is JSON: error.code names it, and error.details, error.hint and error.suggestion say how to "
    "correct the call. Send the same call again only if error.retryable is true. If error.outcomeUnknown is "
    "true, the write may have been applied: check before you repeat it."
)
# It describes a success. A failure has no structured content, since clients would check that against it too.
_OUTPUT = object_of({"data": {}, "pageInfo": {"type": "object"}, "metadata": {"type": "object"}}, "pageInfo")


class _Request(NamedTuple):
    body: bytes
    context: Context
    log: FailureLog


class _Params(msgspec.Struct):
    arguments: JsonObject | None = None


class _Call(msgspec.Struct):
    params: _Params


_CALL = msgspec.json.Decoder(_Call, float_hook=exact_number)


async def answer(exchange: Exchange, body: bytes, context: Context, log: FailureLog) -> None:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        return unread.pop() if unread else await exchange.receive()

    exchange.scope[_REQUEST] = _Request(body, context, log)
    most = context.runtime.project.settings.limits.request_bytes
    manager = StreamableHTTPSessionManager(
        _SERVER, json_response=True, stateless=True, max_request_body_size=most
    )
    async with manager.run():
        await manager.handle_request(exchange.scope, receive, exchange.send)


def _request_of(sdk: ServerRequestContext[Any]) -> _Request:
    assert sdk.request is not None
    return sdk.request.scope[_REQUEST]


async def _list_tools(sdk: ServerRequestContext[Any], params: Any) -> types.ListToolsResult:
    context = _request_of(sdk).context
    return types.ListToolsResult(tools=[_listed(name, tool, context) for name, tool in TOOLS.items()])


def _listed(name: str, tool: Tool, context: Context) -> types.Tool:
    description = inspect.getdoc(tool.call)
    if tool.call is run_flow and context.caller.kind != "anonymous":
        description = f"{description}\n\nThe flows: {encode(runs.list_flows(context)).decode()}"
    annotations = types.ToolAnnotations(
        read_only_hint=tool.effect == "reads",
        destructive_hint=tool.effect == "changes",
        idempotent_hint=tool.effect == "reads",
        open_world_hint=tool.reaches_back_ends,
    )
    return types.Tool(
        name=name,
        title=name.replace("_", " ").capitalize(),
        description=description,
        input_schema=tool.arguments.schema,
        output_schema=_OUTPUT,
        annotations=annotations,
    )


async def _call_tool(
    sdk: ServerRequestContext[Any], params: types.CallToolRequestParams
) -> types.CallToolResult:
    body, context, log = _request_of(sdk)
    try:
        answered = answer_body(await _call(params.name, body, context), context.request_id)
        if "error" not in answered:
            text = encode(answered).decode()
            return types.CallToolResult(
                content=[types.TextContent(text=text)], structured_content=decode(text)
            )
    except Exception as error:
        refusal = as_app_error(error)
        log.refusal(context.request_id, refusal)
        answered = refusal_body(refusal.entry, context.request_id)
    return types.CallToolResult(content=[types.TextContent(text=encode(answered).decode())], is_error=True)


async def _call(name: str, body: bytes, context: Context) -> Any:
    if name not in TOOLS:
        raise AppError(
            "not-found", f"Unknown tool {quoted(name)}", hint={"didYouMean": near_names(name, TOOLS)}
        )
    # The SDK's own reading rounds long decimals, and knows nothing of the project's limits.
    call = read_json(body, _CALL, context.runtime.project.settings.limits, "invalid-parameters")
    return await TOOLS[name].call(context, **TOOLS[name].arguments.keywords(call.params.arguments or {}))


_SERVER: Server[Any] = Server(
    "clearfault",
    version=version("clearfault"),
    instructions=_INSTRUCTIONS,
    on_list_tools=_list_tools,
    on_call_tool=_call_tool,
    # No argument is mirrored in a header. Without this, the SDK would list the tools for every call.
    get_tool_input_schema=lambda name: None,
)
