"""A whole ACP agent. It asks for permission, then shouts its prompt back."""

import json
import sys
from typing import Any


def send(**message: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def may_shout() -> bool:
    options = [
        {"optionId": "yes", "name": "Allow", "kind": "allow_once"},
        {"optionId": "no", "name": "Refuse", "kind": "reject_once"},
    ]
    call = {"toolCallId": "1", "title": "Shout"}
    params = {"sessionId": "1", "toolCall": call, "options": options}
    send(id="ask", method="session/request_permission", params=params)
    answer = json.loads(sys.stdin.readline())
    return bool(answer.get("result", {}).get("outcome", {}).get("optionId") == "yes")


for line in sys.stdin:
    request = json.loads(line)
    method = request.get("method")
    if method == "initialize":
        send(id=request["id"], result={"protocolVersion": 1})
    elif method == "session/new":
        send(id=request["id"], result={"sessionId": "1"})
    elif method == "session/prompt":
        prompt = request["params"]["prompt"][0]["text"]
        content = {"type": "text", "text": prompt.upper() if may_shout() else prompt}
        update = {"sessionUpdate": "agent_message_chunk", "content": content}
        send(method="session/update", params={"sessionId": "1", "update": update})
        send(id=request["id"], result={"stopReason": "end_turn"})
