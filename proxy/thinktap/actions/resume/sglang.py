"""SGLang appends the last message verbatim to the generation prompt, when told to."""

from thinktap.actions.resume.prefix import Prefix
from thinktap.actions.resume.requests import Body, Continuation, with_reply
from thinktap.actions.resume.server import Server


async def plan(server: Server, chat: Body, prefix: Prefix) -> Continuation:
    body = with_reply(chat, content=prefix.text(opened=server.route.pre_opened))
    # Its reasoning parser would take the answer for the start of a think block.
    flags = {"continue_final_message": True, "separate_reasoning": False}
    return Continuation(server.target, body | flags)
