import msgspec


class LiteLLMRoute(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass
