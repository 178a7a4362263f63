"""`functools.cached_property` without the lock that it has in Python 3.11.

One lock serves all instances, so a relay's loop could wait on it for another thread's exchange.
"""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property
else:

    class cached_property:
        def __init__(self, func):
            self.func, self.__doc__, self._name = func, func.__doc__, func.__name__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            setattr(instance, self._name, value := self.func(instance))
            return value


__all__ = ["cached_property"]
