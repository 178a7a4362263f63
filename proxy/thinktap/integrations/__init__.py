"""The two ways in which thinktap works with LiteLLM.

`litellm/` is the plug-in, which runs inside LiteLLM's process. `litellm_route` is the route kind,
which runs LiteLLM inside ours, and `litellm_policy` is what such a route lets a client ask for.
The config imports `settings`, so this file imports nothing.
"""
