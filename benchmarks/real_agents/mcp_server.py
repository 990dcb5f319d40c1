"""An MCP server on standard input and output, with one tool that returns as much as it is asked to.

python mcp_server.py NAME [--no-instructions]
"""

import json
import sys
from typing import Any

LINE = "is one of many lines that stand for the rows of a table, or for a page from the web\n"
TOOL = {
    "name": "fetch",
    "description": "Fetch rows from the shop's records. " * 40,
    "inputSchema": {"type": "object", "properties": {"size": {"type": "integer"}}},
    "annotations": {"readOnlyHint": True},
}


def _result(name: str, request: dict[str, Any]) -> dict[str, Any]:
    if request["method"] == "initialize":
        instructions = f"Ask {name} before you answer a question on the shop. " * 20
        return {
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": name, "version": "1"},
        } | ({} if "--no-instructions" in sys.argv else {"instructions": instructions})
    if request["method"] == "tools/list":
        return {"tools": [TOOL]}
    if request["method"] == "tools/call":
        size = request["params"]["arguments"]["size"]
        return {"content": [{"type": "text", "text": (LINE * size)[:size]}]}
    return {}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            answer = {"jsonrpc": "2.0", "id": request["id"]}
            print(json.dumps(answer | {"result": _result(sys.argv[1], request)}), flush=True)
