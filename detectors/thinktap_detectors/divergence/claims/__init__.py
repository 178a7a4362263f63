"""`unsupported_claim`: a report that the history's calls and results do not bear out.

`reports` reads what the answer says was done, `steps` what the history shows, and `support` sets
the one against the other.
"""

from thinktap_detectors.divergence.claims.support import unsupported_claim

__all__ = ["unsupported_claim"]
