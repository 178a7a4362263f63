"""A proxy that watches a reasoning model's thinking and leaves its traffic alone.

The way of a request:

    relay/         forwards bytes, then hands a copy on (HTTP, WebSocket, gRPC)
    dialects/      turn the copy into pieces, without I/O
    tap            feeds the pieces to one `Watch` a choice, and makes the `Exchange`
    monitor        paces the taps, and gives each finished exchange to
    telemetry/     metrics, spans, logs and webhooks,
    store/         which review/ serves as a page and an API, and
    workers/       the queue to the models, the judge and probes/

actions/ is the only way back into the relay. integrations/ holds the doors for LiteLLM,
`service` puts a running proxy together, and cli/ has one module a command.
"""

__version__ = "0.1.0"
