"""One scripted provider that speaks four APIs. The prompt's first word picks what it does."""

import asyncio
import json
import re
import uuid

import msgspec
from aiohttp import web

from tests.support.programs import eventually, fetch
from tests.support.upstream import LOOP, chat_event, chat_events, chatting, replying
from thinktap.config import Config
from thinktap.store import open_store

ANSWER = "The sum is 42."
USAGE = {"input_tokens": 9, "output_tokens": 90}

# LiteLLM looks for no credentials but these, and fetches nothing.
ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "AKIDOFTHEPROXY",
    "AWS_SECRET_ACCESS_KEY": "not-a-real-secret",
    "AWS_REGION_NAME": "eu-west-1",
    "PROVIDER_KEY": "key-of-the-proxy",
}


def prompt(script="loop"):
    """`loop`, `stall` (loops, then waits), `mute`, `break` or a status; and a word of its own."""
    return f"script-{script} {uuid.uuid4().hex}"


def asking(text):
    return [{"role": "user", "content": text}]


class Provider:
    def __init__(self):
        self.left = []  # the bodies of requests whose client left
        self.reasoning, self.answer = LOOP, ANSWER

    async def __call__(self, request):
        body = await request.text()
        script = (re.findall(r"script-(\w+)", body) or ["loop"])[0]
        script = "404" if "/missing/" in request.path else script
        if script.isdecimal():
            error = {"type": "error", "message": f"refused {request.headers.get('authorization')}"}
            headers = {"Retry-After": "7"} if script == "429" else None
            return web.json_response({"error": error}, status=int(script), headers=headers)
        try:
            if script == "mute":
                await asyncio.Event().wait()
            return await self._reply(request, json.loads(body), script)
        except asyncio.CancelledError:
            self.left.append(body)
            raise

    async def _reply(self, request, body, script):
        if request.path.endswith("/converse"):
            return web.json_response(converse(self.reasoning, self.answer))
        if request.path.endswith("/messages"):
            whole, events = message(self.reasoning, self.answer)
        elif request.path.endswith("/responses"):
            whole, events = response(self.reasoning, self.answer)
        elif body.get("stream"):
            *events, done = chat_events(self.reasoning, self.answer, step=100)
            counts = {"prompt_tokens": 9, "completion_tokens": 90, "total_tokens": 99}
            details = {"completion_tokens_details": {"reasoning_tokens": 80}}
            events += [chat_event(choices=[], usage=counts | details), done]
        else:
            return await chatting(self.reasoning, self.answer)(request)
        if not body.get("stream"):
            return web.json_response(whole)
        if script == "loop":
            return await replying(events)(request)
        reply = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await reply.prepare(request)
        await reply.write(b"".join(events[:40]))
        if script == "stall":
            await asyncio.Event().wait()
        await reply.write(b'data: {"error": {"message": "the engine died", "code": 500}}\n\n')
        return reply


def _events(*events):
    return [
        b"event: %b\ndata: %b\n\n" % (e["type"].encode(), json.dumps(e).encode()) for e in events
    ]


def _parts(text):
    return [text[at : at + 100] for at in range(0, len(text), 100)]


def message(reasoning, answer):
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "usage": USAGE}
    blocks, events = [], [{"type": "message_start", "message": {**head, "content": []}}]
    for index, (kind, text) in enumerate((("thinking", reasoning), ("text", answer))):
        signed = {"signature": ""} if kind == "thinking" else {}
        blocks.append({"type": kind, kind: text, **signed})
        block = {"type": kind, kind: "", **signed}
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        deltas = [{"type": f"{kind}_delta", kind: part} for part in _parts(text)]
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    end = {"stop_reason": "end_turn"}
    events += [{"type": "message_delta", "delta": end, "usage": USAGE}, {"type": "message_stop"}]
    return {**head, **end, "content": blocks}, _events(*events)


def response(reasoning, answer):
    thought = {"type": "reasoning", "id": "rs_1", "summary": []}
    said = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m"}
    output, events = [], [{"type": "response.created", "response": {**head, "output": []}}]
    items = ((thought, "reasoning_text", reasoning), (said, "output_text", answer))
    for index, (item, kind, text) in enumerate(items):
        output.append({**item, "content": [{"type": kind, "text": text, "annotations": []}]})
        at = {"output_index": index}
        events.append({"type": "response.output_item.added", **at, "item": {**item, "content": []}})
        delta = {"type": f"response.{kind}.delta", **at, "item_id": item["id"], "content_index": 0}
        events += [{**delta, "delta": part} for part in _parts(text)]
        events.append({"type": "response.output_item.done", **at, "item": output[-1]})
    whole = {
        **head,
        "status": "completed",
        "output": output,
        "usage": {**USAGE, "total_tokens": 99},
    }
    return whole, _events(*events, {"type": "response.completed", "response": whole})


def converse(reasoning, answer):
    content = [{"reasoningContent": {"reasoningText": {"text": reasoning}}}, {"text": answer}]
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": "end_turn",
        "usage": {"inputTokens": 9, "outputTokens": 90, "totalTokens": 99},
        "metrics": {"latencyMs": 1},
    }


def stored(proxy, text, count=1):
    """The exchanges with this prompt, oldest first, once there are `count`."""

    def listed():
        rows = json.loads(fetch(f"{proxy.admin_url}/api/v1/exchanges"))["exchanges"]
        ids = [row["id"] for row in reversed(rows) if row["prompt"] == text]
        return len(ids) >= count and ids

    return [proxy.exchange(id) for id in eventually(listed)]


def kinds(exchange):
    return [finding["kind"] for choice in exchange["choices"] for finding in choice["findings"]]


def left_in(data_dir):
    """The newest exchanges in the store of a process that has ended."""

    async def read():
        store = open_store(Config(data_dir=str(data_dir)))
        try:
            return [await store.get(row.id) for row in (await store.list()).exchanges]
        finally:
            await store.close()

    return json.loads(msgspec.json.encode(asyncio.run(read())))
