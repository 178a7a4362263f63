"""What each agent sends."""

import gzip
import json
from functools import cached_property

from tests.grpc.support import varied_text, wire
from thinktap.v1 import chat_pb2, monitor_pb2

THOUGHT, ANSWER = varied_text(40), "The ledgers are in the loft."


class History:
    """An agent's conversation of about this size, in each form that it is sent in."""

    def __init__(self, size: int) -> None:
        self.size = size
        output = "".join(f'{n}: print("{varied_text(1, n)}")\n' for n in range(160))
        self.turns = [(f"c{n}", f"cat f{n}.py", f"f{n}\n{output}") for n in range(size // 10_300)]

    def chat(self, stream: bool) -> bytes:
        messages = [{"role": "user", "content": "Find the ledgers."}]
        for id, command, output in self.turns:
            function = {"name": "bash", "arguments": json.dumps({"command": command})}
            call = {"id": id, "type": "function", "function": function}
            messages.append({"role": "assistant", "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": id, "content": output})
        body = {"model": "m", "messages": messages, "stream": stream}
        return json.dumps(body, separators=(",", ":")).encode()

    @cached_property
    def streamed(self) -> bytes:
        return self.chat(True)

    @cached_property
    def whole(self) -> bytes:
        return self.chat(False)

    @cached_property
    def gzipped(self) -> bytes:
        return gzip.compress(self.streamed, 1)

    @cached_property
    def create(self) -> bytes:
        items = [{"role": "user", "content": "Find the ledgers."}]
        for id, command, output in self.turns:
            call = {"name": "bash", "arguments": json.dumps({"command": command})}
            items.append({"type": "function_call", "call_id": id, **call})
            items.append({"type": "function_call_output", "call_id": id, "output": output})
        return json.dumps({"type": "response.create", "model": "m", "input": items}).encode()

    @cached_property
    def tgis(self) -> bytes:
        return wire(f1="m", f2=wire(f2="".join(output for *_, output in self.turns)))

    @cached_property
    def messages(self) -> list[dict[str, str]]:
        return [{"role": "user", "content": output} for *_, output in self.turns]

    @cached_property
    def scan(self) -> bytes:
        asked = monitor_pb2.ScanRequest(messages=self.messages, reasoning=THOUGHT, answer=ANSWER)
        return asked.SerializeToString()

    @cached_property
    def generate(self) -> bytes:
        asked = chat_pb2.GenerateRequest(route="heavy", model="m", messages=self.messages)
        return asked.SerializeToString()

    @cached_property
    def logprobs(self) -> bytes:
        """A whole reply, with twenty alternatives for each token."""
        top = [{"token": f" w{n}", "logprob": -0.5 * n, "bytes": [32, 119, 48]} for n in range(20)]
        words = varied_text(self.size // 9000).split()
        content = [{"token": f" {w}", "logprob": -0.1, "top_logprobs": top} for w in words]
        message = {"role": "assistant", "content": " ".join(words)}
        choice = {"message": message, "finish_reason": "stop", "logprobs": {"content": content}}
        return json.dumps({"model": "m", "choices": [choice]}).encode()
