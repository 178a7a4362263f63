"""One small reply in every dialect and framing, and a request for each. Seeds for fuzzing too."""

import json

from tests.dialects.support import aws_frame, chunk, invoke_frames, lines, sse

THOUGHT = ("Two and two, 你好 ", "make four 🙂.")
ANSWER = ("It is ", "4.")
ARGUMENTS = ('{"a":', "2}")
CALL = ("add", {"a": 2})


def named(*events):
    return b"".join(b"event: %b\n%b" % (event["type"].encode(), sse(event)) for event in events)


def whole(response):
    return json.dumps(response, indent=1, ensure_ascii=False).encode(errors="backslashreplace")


def _function(arguments, **more):
    return {"id": "c1", "type": "function", "function": {"arguments": arguments, **more}}


_CHAT_USAGE = {"prompt_tokens": 5, "completion_tokens": 9, "total_tokens": 14}
CHAT_EVENTS = [
    chunk(role="assistant", content=""),
    *(chunk(reasoning_content=text) for text in THOUGHT),
    *(chunk(content=text) for text in ANSWER),
    chunk(tool_calls=[{"index": 0, **_function("", name="add")}]),
    *(chunk(tool_calls=[{"index": 0, "function": {"arguments": text}}]) for text in ARGUMENTS),
    chunk(finish_reason="tool_calls"),
    {"id": "r1", "model": "m", "choices": [], "usage": _CHAT_USAGE},
]
_CHAT_MESSAGE = {
    "role": "assistant",
    "reasoning": "".join(THOUGHT),
    "content": "".join(ANSWER),
    "tool_calls": [_function("".join(ARGUMENTS), name="add")],
}
CHAT_WHOLE = {
    "id": "r1",
    "model": "m",
    "choices": [{"index": 0, "message": _CHAT_MESSAGE, "finish_reason": "tool_calls"}],
    "usage": _CHAT_USAGE,
}

_ITEMS = [
    {
        "type": "reasoning",
        "id": "i0",
        "summary": [{"type": "summary_text", "text": "".join(THOUGHT)}],
    },
    {
        "type": "message",
        "id": "i1",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "".join(ANSWER), "annotations": []}],
    },
    {"type": "function_call", "call_id": "c1", "name": "add", "arguments": "".join(ARGUMENTS)},
]
RESPONSES_WHOLE = {
    "id": "r1",
    "object": "response",
    "model": "m",
    "status": "completed",
    "output": _ITEMS,
    "usage": {"input_tokens": 5, "output_tokens": 9},
}


def _item_events(index, delta_name, deltas, **emptied):
    item = _ITEMS[index]
    return [
        {"type": "response.output_item.added", "output_index": index, "item": item | emptied},
        *(
            {"type": f"response.{delta_name}.delta", "output_index": index, "delta": d}
            for d in deltas
        ),
        {"type": "response.output_item.done", "output_index": index, "item": item},
    ]


RESPONSES_EVENTS = [
    {"type": "response.created", "response": {"id": "r1", "model": "m", "output": []}},
    *_item_events(0, "reasoning_summary_text", THOUGHT, summary=[]),
    *_item_events(1, "output_text", ANSWER, content=[]),
    *_item_events(2, "function_call_arguments", ARGUMENTS, arguments=""),
    {"type": "response.completed", "response": RESPONSES_WHOLE},
]


def anthropic_start(model="m"):
    usage = {"input_tokens": 2, "cache_read_input_tokens": 3, "output_tokens": 1}
    message = {"id": "r1", "type": "message", "role": "assistant", "model": model, "content": []}
    return {"type": "message_start", "message": message | {"usage": usage}}


def anthropic_block(index, block, *deltas):
    return [
        {"type": "content_block_start", "index": index, "content_block": block},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


_TOOL_USE = {"type": "tool_use", "id": "c1", "name": "add", "input": {}}
ANTHROPIC_EVENTS = [
    anthropic_start(),
    *anthropic_block(
        0,
        {"type": "thinking", "thinking": "", "signature": ""},
        *({"type": "thinking_delta", "thinking": text} for text in THOUGHT),
        {"type": "signature_delta", "signature": "c2ln"},
    ),
    {"type": "ping"},
    *anthropic_block(
        1, {"type": "text", "text": ""}, *({"type": "text_delta", "text": t} for t in ANSWER)
    ),
    *anthropic_block(
        2, _TOOL_USE, *({"type": "input_json_delta", "partial_json": t} for t in ARGUMENTS)
    ),
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 9}},
    {"type": "message_stop"},
]
ANTHROPIC_WHOLE = anthropic_start()["message"] | {
    "content": [
        {"type": "thinking", "thinking": "".join(THOUGHT), "signature": "c2ln"},
        {"type": "text", "text": "".join(ANSWER)},
        _TOOL_USE | {"input": CALL[1]},
    ],
    "stop_reason": "tool_use",
    "usage": {"input_tokens": 5, "output_tokens": 9},
}


def gemini_chunk(*parts, **candidate):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **candidate}]}


_PARTS = [
    *({"text": text, "thought": True} for text in THOUGHT),
    *({"text": text} for text in ANSWER),
    {"functionCall": {"name": "add", "args": CALL[1]}},
]
_GEMINI_USAGE = {
    "usageMetadata": {"promptTokenCount": 5, "candidatesTokenCount": 3, "thoughtsTokenCount": 6}
}
GEMINI_EVENTS = [*map(gemini_chunk, _PARTS), gemini_chunk(finishReason="STOP") | _GEMINI_USAGE]
GEMINI_WHOLE = gemini_chunk(*_PARTS, finishReason="STOP") | _GEMINI_USAGE

_CONVERSE_USAGE = {"usage": {"inputTokens": 1, "cacheWriteInputTokens": 4, "outputTokens": 9}}
_CONVERSE_USE = {"toolUseId": "c1", "name": "add"}


def _deltas(index, deltas):
    return [("contentBlockDelta", {"contentBlockIndex": index, "delta": d}) for d in deltas]


CONVERSE_EVENTS = [
    ("messageStart", {"role": "assistant"}),
    *_deltas(0, ({"reasoningContent": {"text": text}} for text in THOUGHT)),
    *_deltas(1, ({"text": text} for text in ANSWER)),
    ("contentBlockStart", {"contentBlockIndex": 2, "start": {"toolUse": _CONVERSE_USE}}),
    *_deltas(2, ({"toolUse": {"input": text}} for text in ARGUMENTS)),
    ("contentBlockStop", {"contentBlockIndex": 2}),
    ("messageStop", {"stopReason": "tool_use"}),
    ("metadata", _CONVERSE_USAGE),
]
_CONVERSE_CONTENT = [
    {"reasoningContent": {"reasoningText": {"text": "".join(THOUGHT)}}},
    {"text": "".join(ANSWER)},
    {"toolUse": _CONVERSE_USE | {"input": CALL[1]}},
]
CONVERSE_WHOLE = _CONVERSE_USAGE | {
    "output": {"message": {"role": "assistant", "content": _CONVERSE_CONTENT}},
    "stopReason": "tool_use",
}


def _ollama(**message):
    return {"model": "m", "message": {"role": "assistant", "content": "", **message}, "done": False}


_OLLAMA_END = {"done": True, "done_reason": "stop", "prompt_eval_count": 5, "eval_count": 9}
_OLLAMA_CALLS = [{"function": {"name": "add", "arguments": CALL[1]}}]
OLLAMA_EVENTS = [
    *(_ollama(thinking=text) for text in THOUGHT),
    *(_ollama(content=text) for text in ANSWER),
    _ollama(tool_calls=_OLLAMA_CALLS),
    _ollama() | _OLLAMA_END,
]
OLLAMA_WHOLE = (
    _ollama(thinking="".join(THOUGHT), content="".join(ANSWER), tool_calls=_OLLAMA_CALLS)
    | _OLLAMA_END
)


def _cohere(kind, **message):
    return {"type": kind, "index": 0, "delta": {"message": message}}


_COHERE_END = {
    "finish_reason": "TOOL_CALL",
    "usage": {"tokens": {"input_tokens": 5, "output_tokens": 9}},
}
COHERE_EVENTS = [
    _cohere("message-start", content=[], tool_calls=[]) | {"id": "r1"},
    _cohere("content-delta", content={"thinking": THOUGHT[0]}),
    _cohere("tool-plan-delta", tool_plan=THOUGHT[1]),
    *(_cohere("content-delta", content={"text": text}) for text in ANSWER),
    _cohere("tool-call-start", tool_calls=_function("", name="add")),
    *(_cohere("tool-call-delta", tool_calls={"function": {"arguments": t}}) for t in ARGUMENTS),
    {"type": "message-end", "delta": _COHERE_END},
]
_COHERE_CONTENT = [{"thinking": "".join(THOUGHT)}, {"text": "".join(ANSWER)}]
COHERE_WHOLE = _COHERE_END | {"message": _CHAT_MESSAGE | {"content": _COHERE_CONTENT}}

CHAT = "/v1/chat/completions"
COMPLETIONS = "/v1/completions"
RESPONSES = "/v1/responses"
ANTHROPIC = "/v1/messages"
GEMINI = "/v1beta/models/m:streamGenerateContent"
CONVERSE = "/model/m/converse-stream"
INVOKE = "/model/m/invoke-with-response-stream"
OLLAMA = "/api/chat"
COHERE = "/v2/chat"

# name: the path, the events, and how they go on the wire
STREAMS = {
    "chat": (CHAT, CHAT_EVENTS, lambda *events: sse(*events) + b"data: [DONE]\n\n"),
    "responses": (RESPONSES, RESPONSES_EVENTS, sse),
    "anthropic": (ANTHROPIC, ANTHROPIC_EVENTS, sse),
    "gemini-sse": (GEMINI, GEMINI_EVENTS, lambda *events: sse(*events).replace(b"\n", b"\r\n")),
    "gemini-array": (GEMINI, GEMINI_EVENTS, lambda *events: whole(events)),
    "converse": (
        CONVERSE,
        CONVERSE_EVENTS,
        lambda *events: b"".join(aws_frame(*e) for e in events),
    ),
    "invoke-claude": (INVOKE, ANTHROPIC_EVENTS, invoke_frames),
    "invoke-nova": (INVOKE, [dict([event]) for event in CONVERSE_EVENTS], invoke_frames),
    "invoke-openai": (INVOKE, CHAT_EVENTS, invoke_frames),
    "ollama": (OLLAMA, OLLAMA_EVENTS, lines),
    "cohere": (COHERE, COHERE_EVENTS, sse),
}
WHOLES = {
    "openai-chat": (CHAT, CHAT_WHOLE),
    "openai-responses": (RESPONSES, RESPONSES_WHOLE),
    "anthropic": (ANTHROPIC, ANTHROPIC_WHOLE),
    "gemini": (GEMINI, GEMINI_WHOLE),
    "bedrock-converse": (CONVERSE, CONVERSE_WHOLE),
    "ollama": (OLLAMA, OLLAMA_WHOLE),
    "cohere": (COHERE, COHERE_WHOLE),
}
BODIES = {name: (path, frame(*events)) for name, (path, events, frame) in STREAMS.items()}
BODIES |= {f"{name}-whole": (path, whole(body)) for name, (path, body) in WHOLES.items()}
BODIES |= {
    f"invoke-{name}-whole": (INVOKE, whole(WHOLES[name][1]))
    for name in ("anthropic", "bedrock-converse", "openai-chat")
}

# One conversation: system text, a question with an image, a call, and its failed result.
_IMAGE = "aW1hZ2U="
_CHAT_REQUEST = {
    "model": "m",
    "max_tokens": 50,
    "messages": [
        {"role": "developer", "content": "Be brief."},
        {
            "role": "user",
            "content": [{"type": "text", "text": "Sum?"}, {"image_url": {"url": _IMAGE}}],
        },
        {"role": "assistant", "content": None, "tool_calls": [_function('{"a":2}', name="add")]},
        {"role": "tool", "tool_call_id": "c1", "content": "no b", "is_error": True},
    ],
}
_RESULT = {
    "type": "tool_result",
    "tool_use_id": "c1",
    "content": [{"text": "no b"}],
    "is_error": True,
}
_ANTHROPIC_REQUEST = {
    "model": "m",
    "max_tokens": 50,
    "system": [{"type": "text", "text": "Be brief."}],
    "messages": [
        {
            "role": "user",
            "content": [{"text": "Sum?"}, {"type": "image", "source": {"data": _IMAGE}}],
        },
        {"role": "assistant", "content": [{"thinking": "Hm."}, _TOOL_USE | {"input": CALL[1]}]},
        {"role": "user", "content": [_RESULT]},
    ],
}
_CONVERSE_RESULT = {"toolUseId": "c1", "content": [{"text": "no b"}], "status": "error"}
_CONVERSE_REQUEST = {
    "inferenceConfig": {"maxTokens": 50},
    "system": [{"text": "Be brief."}],
    "messages": [
        {"role": "user", "content": [{"text": "Sum?"}, {"image": {"source": {"bytes": _IMAGE}}}]},
        {"role": "assistant", "content": [_CONVERSE_CONTENT[0], _CONVERSE_CONTENT[2]]},
        {"role": "user", "content": [{"toolResult": _CONVERSE_RESULT}]},
    ],
}
_RESPONSES_REQUEST = {
    "model": "m",
    "max_output_tokens": 50,
    "instructions": "Be brief.",
    "input": [
        {"role": "user", "content": [{"text": "Sum?"}, {"image_url": _IMAGE}]},
        _ITEMS[0],
        _ITEMS[2],
        {"type": "function_call_output", "call_id": "c1", "output": "no b", "status": "failed"},
    ],
}
_GEMINI_RESULT = {"id": "c1", "name": "add", "response": {"error": "no b"}}
_GEMINI_REQUEST = {
    "generationConfig": {"maxOutputTokens": 50},
    "system_instruction": {"parts": {"text": "Be brief."}},
    "contents": [
        {"parts": [{"text": "Sum?"}, {"inlineData": {"data": _IMAGE}}]},
        {
            "role": "model",
            "parts": [_PARTS[0], {"functionCall": {"id": "c1", "name": "add", "args": CALL[1]}}],
        },
        {"role": "user", "parts": [{"function_response": _GEMINI_RESULT}]},
    ],
}
REQUESTS = {
    "chat": (CHAT, _CHAT_REQUEST),
    "responses": (RESPONSES, _RESPONSES_REQUEST),
    "anthropic": (ANTHROPIC, _ANTHROPIC_REQUEST),
    "gemini": (GEMINI, _GEMINI_REQUEST),
    "converse": (CONVERSE, _CONVERSE_REQUEST),
    "invoke-claude": (INVOKE, _ANTHROPIC_REQUEST | {"anthropic_version": "bedrock-2023-05-31"}),
    "invoke-nova": (INVOKE, _CONVERSE_REQUEST),
    "invoke-openai": (INVOKE, _CHAT_REQUEST),
    "ollama": (OLLAMA, _CHAT_REQUEST | {"options": {"num_predict": 50}}),
    "cohere": (COHERE, _CHAT_REQUEST),
}
