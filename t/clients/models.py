"""A model server that speaks the APIs of OpenAI and Anthropic, and always gives the same answer."""

import json
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler
from typing import Any

Json = dict[str, Any]

WORDS = ["Hello", " there"]
TEXT = "".join(WORDS)
INPUT, CACHED, OUTPUT = 211, 100, 37

CHAT_USAGE = {
    "prompt_tokens": INPUT,
    "completion_tokens": OUTPUT,
    "total_tokens": INPUT + OUTPUT,
    "prompt_tokens_details": {"cached_tokens": CACHED},
}
# Unlike OpenAI, Anthropic leaves cached tokens out of `input_tokens`.
MESSAGE_USAGE = {
    "input_tokens": INPUT - CACHED,
    "cache_read_input_tokens": CACHED,
    "output_tokens": OUTPUT,
}


def chat() -> Json:
    message = {"role": "assistant", "content": TEXT}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    return {"id": "c", "object": "chat.completion", "choices": choices, "usage": CHAT_USAGE}


def chat_events(request: Json) -> Iterator[Json | str]:
    has_usage = request.get("stream_options", {}).get("include_usage")
    chunk = {"id": "c", "object": "chat.completion.chunk"} | ({"usage": None} if has_usage else {})
    for word in WORDS:
        yield chunk | {"choices": [{"index": 0, "delta": {"content": word}}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    if has_usage:
        yield chunk | {"choices": [], "usage": CHAT_USAGE}
    yield "[DONE]"


def response() -> Json:
    content = [{"type": "output_text", "text": TEXT, "annotations": []}]
    output = [{"type": "message", "id": "m", "role": "assistant", "content": content}]
    usage = {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
    return {"id": "r", "object": "response", "output": output, "usage": usage}


def response_events(_request: Json) -> Iterator[Json]:
    yield {"type": "response.created", "response": response() | {"output": [], "usage": None}}
    for word in WORDS:
        yield {"type": "response.output_text.delta", "delta": word}
    yield {"type": "response.completed", "response": response()}


def embeddings() -> Json:
    data = [{"object": "embedding", "index": 0, "embedding": [0.5, 0.25]}]
    usage = {"prompt_tokens": INPUT, "total_tokens": INPUT}
    return {"object": "list", "data": data, "usage": usage}


def message() -> Json:
    content = [{"type": "text", "text": TEXT}]
    return {"type": "message", "role": "assistant", "content": content, "usage": MESSAGE_USAGE}


def message_events(_request: Json) -> Iterator[Json]:
    early = {"content": [], "usage": MESSAGE_USAGE | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message() | early}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    for word in WORDS:
        delta = {"type": "text_delta", "text": word}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    end = {"stop_reason": "end_turn"}
    yield {"type": "message_delta", "delta": end, "usage": {"output_tokens": OUTPUT}}
    yield {"type": "message_stop"}


ROUTES = {
    "/v1/chat/completions": (chat, chat_events),
    "/v1/responses": (response, response_events),
    "/v1/embeddings": (embeddings, None),
    "/v1/messages": (message, message_events),
}


def event_text(event: Json | str) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        whole, events = ROUTES[self.path]
        if request.get("stream"):
            self.send_pieces("text/event-stream", [*map(event_text, events(request))])
        else:
            self.send_pieces("application/json", [json.dumps(whole())])

    def send_pieces(self, content_type: str, pieces: list[str]) -> None:
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in [*pieces, ""]:
            self.wfile.write(f"{len(piece):x}\r\n{piece}\r\n".encode())

    def log_message(self, *_: object) -> None:
        """Keeps the access log out of the tests' output."""
