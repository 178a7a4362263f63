"""Right answers and tokens under observe, cut and rescue, on a small real model that loops.

    python -m benchmarks.rescue MODEL.gguf
    python -m benchmarks.rescue --stopping

MODEL is a ChatML model, such as SmolLM2-135M-Instruct; tests/support/to_gguf.py converts one.
It has no think tags, so its template makes `Reasoning:` and `Final answer:` serve as them.
`--stopping` measures instead how soon llama.cpp stops generating after a cut.
"""

import argparse
import json
import logging
import re
import time
from collections import Counter
from contextlib import ExitStack
from typing import Any, NamedTuple

import openai

from tests.support.model_servers import LOOPING_PROMPT, llama_server, ollama_server
from tests.support.programs import eventually, fetch
from tests.support.proxy import Proxy, running_proxy

MAX_TOKENS = 1024
ACTIONS = ("observe", "cut", "rescue")
MODELFILE = '''TEMPLATE """{{ range $i, $m := .Messages }}\
{{ $last := eq (len (slice $.Messages $i)) 1 }}<|im_start|>{{ .Role }}
{{ if eq .Role "assistant" }}{{ if .Thinking }}Reasoning:{{ .Thinking }}
Final answer:{{ end }}{{ .Content }}{{ else }}{{ .Content }}<|im_end|>
{{ if $last }}<|im_start|>assistant
Reasoning:{{ end }}{{ end }}{{ end }}"""
PARAMETER num_ctx 2048
PARAMETER repeat_penalty 1.0
PARAMETER stop <|im_end|>
'''
QUESTIONS = {
    "How many legs do 3 dogs have?": 12,
    "How many wheels do 4 bicycles have?": 8,
    "How many days are in two weeks?": 14,
    "How many sides do 2 triangles have in all?": 6,
    "How many fingers are on 2 hands?": 10,
    "How many months are in 2 years?": 24,
    "How many hours are in 2 days?": 48,
    "How many minutes are in an hour?": 60,
    "How many eggs are in 3 dozen?": 36,
    "How many corners does a square have?": 4,
    "How many primes are there below 10?": 4,
    "How many even numbers are there from 1 to 10?": 5,
    "What is 7 + 8?": 15,
    "What is 6 times 7?": 42,
    "What is 20 - 9?": 11,
    "What is half of 18?": 9,
    "What is 100 divided by 4?": 25,
    "What is 5 squared?": 25,
    "Tom has 12 apples and eats 5. How many are left?": 7,
    "Ann has 4 cats and gets 3 more. How many cats does she have?": 7,
    "A box holds 6 pens. How many pens are in 5 boxes?": 30,
    "A bus has 15 riders and 6 get off. How many riders are left?": 9,
    "A class has 10 boys and 12 girls. How many pupils does it have?": 22,
    "A pen costs 2 dollars. How much do 8 pens cost?": 16,
    "Sam reads 5 pages a day. How many pages does he read in 4 days?": 20,
    "Three friends share 12 sweets equally. How many does each get?": 4,
    "A car goes 50 miles an hour. How far does it go in 2 hours?": 100,
    "Mia is 9 and her brother is 3 years older. How old is he?": 12,
    "A farm has 5 cows and 6 sheep. How many animals does it have?": 11,
    "A rope of 20 metres is cut into 4 equal parts. How long is each?": 5,
    "A shelf has 3 rows of 7 books. How many books does it hold?": 21,
    "There are 9 birds in a tree and 4 fly away. How many stay?": 5,
    "A rectangle is 3 wide and 5 long. What is its area?": 15,
    "A square has sides of 6. What is its perimeter?": 24,
    "Leo has 30 coins and spends 10. How many coins does he have now?": 20,
    "A cake has 8 slices and 3 are eaten. How many slices remain?": 5,
}


class Run(NamedTuple):
    answer: int | None
    tokens: int
    spent: bool  # it ended for want of budget


def ask(proxy: Proxy, question: str) -> Run:
    """An answer is the last number of the reply, or of reasoning that ended by itself."""
    stream = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="none").chat.completions.create(
        model="small",
        messages=[{"role": "user", "content": f"{question} Think step by step, and check it."}],
        temperature=0,
        max_tokens=MAX_TOKENS,
        stream=True,
        stream_options={"include_usage": True},
    )
    reasoning, answer, spent, tokens = "", "", False, 0
    for chunk in stream:
        tokens = chunk.usage.completion_tokens if chunk.usage else tokens
        for choice in chunk.choices:
            reasoning += getattr(choice.delta, "reasoning", "")
            answer += choice.delta.content or ""
            spent = spent or choice.finish_reason == "length"
    numbers = re.findall(r"\d+", answer or ("" if spent else reasoning))
    return Run(int(numbers[-1]) if numbers else None, tokens, spent)


def measure_stopping() -> None:
    with llama_server() as url, running_proxy(url, on_runaway="cut") as proxy:

        def idle_slot() -> dict[str, Any] | None:
            (slot,) = json.loads(fetch(f"{url}/slots"))
            return None if slot["is_processing"] else slot

        for _ in range(3):
            _, body = proxy.chat(LOOPING_PROMPT, temperature=0, max_tokens=900, stream=True)
            cut = time.perf_counter()
            generated = eventually(idle_slot)["next_token"][0]["n_decoded"]
            seconds = time.perf_counter() - cut
            received = body.count(b'"delta":{"content":')
            print(f"idle {seconds:.2f} s after the cut; {received} of {generated} tokens were sent")


def compare_actions(model: str) -> None:
    totals = {action: Counter[str]() for action in ACTIONS}
    with ollama_server() as ollama, ExitStack() as stack:
        ollama.create("small", MODELFILE, model=model)
        proxies = {
            action: stack.enter_context(
                running_proxy(ollama.url, on_runaway=action, resume="ollama")
            )
            for action in ACTIONS
        }
        for question, right in QUESTIONS.items():
            observed = ask(proxies["observe"], question)
            # Sampling is greedy, so a reply that ends by itself is asked for only once.
            runs = [observed] + [
                ask(proxies[action], question) if observed.spent else observed
                for action in ACTIONS[1:]
            ]
            print(f"{right:>4}", *(f"{r.answer!s:>6} in {r.tokens:<5}" for r in runs), flush=True)
            for action, run in zip(ACTIONS, runs, strict=True):
                totals[action].update(
                    right=run.answer == right, none=run.answer is None, tokens=run.tokens
                )
    print(f"\nof {len(QUESTIONS)}     right  no answer  tokens")
    for action, total in totals.items():
        print(f"{action:<8}{total['right']:>7}{total['none']:>11}{total['tokens']:>8}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("model", nargs="?", help="a GGUF file")
    what.add_argument("--stopping", action="store_true")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)  # a line for each finding
    if arguments.stopping:
        measure_stopping()
    else:
        compare_actions(arguments.model)


if __name__ == "__main__":
    main()
