"""An agent that makes the same calls and gets the same results."""

from collections.abc import Sequence

from thinktap_detectors.findings import Channel, Evidence, Finding
from thinktap_detectors.history import Message, ToolCall
from thinktap_detectors.settings import Settings


def find_tool_loop(
    messages: Sequence[Message], calls: Sequence[ToolCall], settings: Settings
) -> Finding | None:
    recent = range(max(len(messages) - 12, 0), len(messages))
    turns = [i for i in recent if messages[i].tool_calls]
    made = {(c.name, c.arguments) for i in turns for c in messages[i].tool_calls}
    made |= {(c.name, c.arguments) for c in calls}
    results = {messages[i].content for i in recent if messages[i].role == "tool"}
    if len(turns) < 4 or len(made) > 1 or len(results) > 1:
        return None
    return Finding(
        detector="runaway",
        kind="tool_loop",
        score=0.9,
        conclusive=len(turns) >= 6,
        message=f"the same call gave the same result {len(turns)} times",
        evidence=[Evidence(Channel.HISTORY, message=i) for i in turns],
    )


weigh_tool_loop = find_tool_loop
