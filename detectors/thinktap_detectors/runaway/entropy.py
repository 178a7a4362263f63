"""Token entropy from logprobs."""

from math import exp, log

from thinktap_detectors.detector import Token


def token_entropy(token: Token) -> float:
    """A lower bound on the entropy, in nats, of the choice that gave `token`.

    What the listed candidates leave over counts as one more. With fewer than two candidates the
    token's own surprisal stands in, which is the entropy on average when tokens are sampled.
    """
    if len(token.top) < 2:
        return min(-token.logprob, 20.0) if token.logprob < 0 else 0.0
    entropy, rest = 0.0, 1.0
    for logprob in token.top:
        if -50 < logprob <= 0:  # servers write "impossible" as -9999 or -inf
            chance = exp(logprob)
            entropy -= chance * logprob
            rest -= chance
    return entropy - rest * log(rest) if 0 < rest < 1 else entropy
