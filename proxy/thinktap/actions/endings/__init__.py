"""Each dialect's own ending for a spent budget. One module a dialect, free of I/O."""

from collections.abc import Callable

from thinktap.actions.endings.anthropic import AnthropicEnding
from thinktap.actions.endings.bedrock import ConverseEnding, InvokeEnding
from thinktap.actions.endings.cohere import CohereEnding
from thinktap.actions.endings.ending import Ending, Event
from thinktap.actions.endings.gemini import GeminiEnding
from thinktap.actions.endings.ollama import OllamaEnding
from thinktap.actions.endings.openai_chat import ChatEnding
from thinktap.actions.endings.openai_responses import ResponsesEnding

__all__ = ["ENDINGS", "Ending", "Event"]

# Each is made from the request's body.
ENDINGS: dict[str, Callable[[Event], Ending]] = {
    "openai-chat": ChatEnding,
    "openai-completions": ChatEnding,
    "openai-responses": lambda request: ResponsesEnding(),
    "anthropic": lambda request: AnthropicEnding(),
    "gemini": lambda request: GeminiEnding(),
    "bedrock-converse": lambda request: ConverseEnding(),
    "bedrock-invoke": lambda request: InvokeEnding(),
    "ollama": lambda request: OllamaEnding(),
    "cohere": lambda request: CohereEnding(),
}
