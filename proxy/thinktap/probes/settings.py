import msgspec


class LiveProbes(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass
