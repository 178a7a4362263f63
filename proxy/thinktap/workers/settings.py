import msgspec


class Queue(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Judge(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass
