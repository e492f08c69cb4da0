"""A server on the Python SDK, which speaks only SSE (`sse PORT`) or statelessly (`mcp PORT`)."""

import sys

import uvicorn
from mcp.server.mcpserver import MCPServer
from starlette.responses import JSONResponse

server = MCPServer("words")


@server.tool()
def words(text: str) -> list[str]:
    """Split a text."""
    return text.split()


def without_handshake(app):
    """The SDK cannot be told to refuse older clients, which name no method in a header."""

    async def guarded(scope, receive, send):
        is_old = scope["type"] == "http" and b"mcp-method" not in dict(scope["headers"])
        error = {"code": -32022, "message": "Unsupported protocol version"}
        refusal = JSONResponse({"jsonrpc": "2.0", "id": 0, "error": error}, 400)
        await (refusal if is_old else app)(scope, receive, send)

    return guarded


is_sse = sys.argv[1] == "sse"
app = server.sse_app() if is_sse else without_handshake(server.streamable_http_app())
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]))
