"""Findings as webhook messages, for teams with no Prometheus.

`digest` groups findings, `slack` words a digest for Slack, and `sender` paces, signs and retries.
This file imports nothing, since the config imports `settings`.
"""
