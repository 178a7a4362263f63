"""Ollama continues a last message of the assistant's, but may close its think block."""

from contextlib import suppress

from thinktap.actions.resume.prefix import Prefix
from thinktap.actions.resume.requests import Body, Continuation, needs_chat, with_reply
from thinktap.actions.resume.server import ResumeError, Server
from thinktap.dialects.tags import ends_inside_block

_SAMPLING = ("temperature", "top_p", "seed", "stop", "frequency_penalty", "presence_penalty")
_IN_THE_PROMPT = ("system", "template", "context", "suffix", "think")


async def plan(server: Server, chat: Body, prefix: Prefix) -> Continuation:
    if not prefix.closed and not needs_chat(chat) and (prompt := await rendered(server, chat)):
        options = {key: chat[key] for key in _SAMPLING if chat.get(key) is not None}
        if isinstance(options.get("stop"), str):
            options["stop"] = [options["stop"]]
        # Its OpenAI endpoint has these defaults, whatever the model's own are.
        options = {"temperature": 1, "top_p": 1, **options}
        options["num_predict"] = chat.get("max_tokens", -1)
        body = {"model": chat.get("model"), "prompt": prefix.after(prompt), "options": options}
        return Continuation(server.at("/api/generate"), {**body, "raw": True})
    return await _with_last_message(server, chat, prefix, "reasoning")


async def plan_native(server: Server, body: Body, prefix: Prefix) -> Continuation:
    """The same for a request to `/api/chat` or `/api/generate`."""
    if "messages" in body:
        return await _with_last_message(server, body, prefix, "thinking")
    prompt = body.get("prompt") if body.get("raw") else await rendered(server, body)
    if not prompt:
        raise ResumeError("this Ollama does not show its rendered prompt")
    body = {key: value for key, value in body.items() if key not in _IN_THE_PROMPT}
    return Continuation(server.target, {**body, "prompt": prefix.after(prompt), "raw": True})


async def rendered(server: Server, body: Body) -> str:
    """The prompt that Ollama would use, or nothing: this is no stable API."""
    # The budget is for a release that ignores the flag, and generates.
    brief = {"max_tokens": 1, "options": {**body.get("options", {}), "num_predict": 1}}
    asked = {**body, **brief, "stream": False, "_debug_render_only": True}
    with suppress(ResumeError):
        shown = (await server.ask(server.target, asked)).get("_debug_info") or {}
        return str(shown.get("rendered_template", ""))
    return ""


async def _with_last_message(server: Server, chat: Body, prefix: Prefix, key: str) -> Continuation:
    """The reasoning goes in its own field if the model's template reads that, else in tags."""
    body = with_reply(chat, content=prefix.answer, **{key: prefix.reasoning})
    prompt = await rendered(server, body)
    if not (prefix.closed and prefix.reasoning.strip() and prefix.is_in(prompt)):
        opened = ends_inside_block(prompt.removesuffix(prefix.answer))
        body = with_reply(chat, content=prefix.text(opened=opened))
    return Continuation(server.target, body)
