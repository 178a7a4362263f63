"""From pieces to a finished exchange, at a pace that never holds up the relay.

`monitor` opens a `tap` for each exchange and hands what it makes to the sinks that it was given.
`channels` feeds one choice to its `Watch`. `http_copy` reads bodies, in a `batcher`'s batches.
`pacer` shares out the loop in rounds, and `memory` is the account of all that is held,
`histories` included, which spares reading the start of an agent's request again each turn.
"""
