"""The only way back into the relay: what a route does about a runaway, once it has opted in.

`steer` takes a call and picks its way. `streamed` and `whole` carry a response, `referee` says
when to step in, `endings` ends each dialect's stream, and `rescue` gets an answer through
`resume`. `asking` holds the opt-in changes to requests, and `observe` what would have been done.
It may import `thinktap.relay`, `thinktap.dialects` and the tap. This file imports nothing, as
the tap imports `observe`.
"""
