import msgspec


class Models(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass
