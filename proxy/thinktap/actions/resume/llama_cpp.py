"""llama.cpp continues a message's reasoning or content. Older builds need a raw prompt."""

from thinktap.actions.resume import prefill
from thinktap.actions.resume.prefix import Prefix
from thinktap.actions.resume.requests import (
    Body,
    Continuation,
    needs_chat,
    raw_completion,
    with_reply,
)
from thinktap.actions.resume.server import ResumeError, Server


async def plan(server: Server, chat: Body, prefix: Prefix) -> Continuation:
    body = with_reply(chat, content=prefix.answer, reasoning_content=prefix.reasoning)
    body["continue_final_message"] = "content" if prefix.closed else "reasoning_content"
    body["add_generation_prompt"] = False
    if await _keeps_reasoning(server, body, prefix):
        return Continuation(server.target, body)
    if needs_chat(chat):
        return await prefill.plan(server, chat, prefix)
    return raw_completion(server, chat, prefix.after(await rendered(server, chat)))


async def rendered(server: Server, chat: Body) -> str:
    prompt = (await server.ask(server.at("/apply-template"), chat)).get("prompt")
    if not isinstance(prompt, str):
        raise ResumeError("/apply-template gave no prompt")
    return prompt


async def _keeps_reasoning(server: Server, body: Body, prefix: Prefix) -> bool:
    try:
        return prefix.is_in(await rendered(server, body))
    except ResumeError as error:
        # An older build refuses the message. A gateway may only hide the endpoint.
        return error.status not in (400, 500)
