"""Calls in OpenAI's format: what the client asks, and what the model replies."""

import json
import random
from dataclasses import dataclass

TOKENS = 30
USAGE = {"prompt_tokens": 10, "completion_tokens": 20, "total_tokens": TOKENS}
CHAT_PATH = "/v1/chat/completions"
QUESTION = {"model": "example-model", "messages": [{"role": "user", "content": "Hello"}]}
PROSE = (
    "A limit counts what each client has used, and refuses the request that would go past it. "
    'It is "fair" if no client can starve another.\n\n'
)
DIMENSIONS = 1536
EVENT_BYTES = 250
DONE = b"data: [DONE]\n\n"


@dataclass(frozen=True)
class Call:
    path: str
    request: bytes
    response: bytes
    """All that the upstream sends, with its headers."""
    body: bytes
    streamed: bool = False
    withheld: bytes = b""
    """The event that the client did not ask for."""


def chat(size: int) -> Call:
    message = {"role": "assistant", "content": PROSE * (size // (len(_json(PROSE)) - len('""')))}
    reply = {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
    return _plain(CHAT_PATH, _json(QUESTION), _json({**reply, "usage": USAGE}))


def embeddings(size: int) -> Call:
    chance = random.Random(0)

    def vector(index: int) -> dict[str, object]:
        numbers = [round(chance.gauss(0, 0.025), 9) for _ in range(DIMENSIONS)]
        return {"object": "embedding", "index": index, "embedding": numbers}

    vectors = [vector(index) for index in range(size // len(_json(vector(0))))]
    usage = {"prompt_tokens": TOKENS, "total_tokens": TOKENS}
    request = _json({"model": "example-model", "input": ["Hello"] * len(vectors)})
    return _plain("/v1/embeddings", request, _json({"data": vectors, "usage": usage}))


def stream(events: int, *, asks_for_usage: bool) -> Call:
    choice = {"index": 0, "delta": {"content": " tokens"}, "logprobs": None, "finish_reason": None}
    unpadded = _event([choice], None)
    text, usage = _event([choice], None, EVENT_BYTES - len(unpadded)), _event([], USAGE)
    options = {"stream_options": {"include_usage": True}} if asks_for_usage else {}
    head = _head("text/event-stream", "Transfer-Encoding: chunked")
    return Call(
        CHAT_PATH,
        _json({**QUESTION, "stream": True, **options}),
        b"".join([head, _chunk(text) * events, _chunk(usage), _chunk(DONE), _chunk(b"")]),
        b"".join([text * events, usage, DONE]),
        streamed=True,
        withheld=b"" if asks_for_usage else usage,
    )


def _plain(path: str, request: bytes, body: bytes) -> Call:
    head = _head("application/json", f"Content-Length: {len(body)}")
    return Call(path, request, head + body, body)


def _event(choices: list[object], usage: object, padding: int = 0) -> bytes:
    fields = {
        "id": "chatcmpl-0123456789abcdef",
        "object": "chat.completion.chunk",
        "created": 1_790_000_000,
        "model": "example-model",
        "choices": choices,
        "usage": usage,
        "obfuscation": "x" * padding,
    }
    return b"data: %s\n\n" % _json(fields)


def _head(content_type: str, framing: str) -> bytes:
    return f"HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\n{framing}\r\n\r\n".encode()


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


def _json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
