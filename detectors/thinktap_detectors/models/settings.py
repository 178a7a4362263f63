"""What a user may tune. The proxy's `[models]` table is this model."""

from typing import Annotated

import msgspec
from msgspec import Meta


class Models(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    encoder: Annotated[
        str,
        Meta(
            min_length=1, description="The sentence encoder: a hub name, or a folder with a copy."
        ),
    ] = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    device: Annotated[
        str,
        Meta(
            pattern=r"^(auto|cpu|cuda(:\d+)?)$",
            description="`cpu`, `cuda` or `cuda:N`; `auto` takes CUDA when it is present.",
        ),
    ] = "auto"
