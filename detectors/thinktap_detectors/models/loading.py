"""Loads a model by hub name or folder, from safetensors, and runs none of its code."""

from typing import Any

import torch
import transformers

from thinktap_detectors.models.trace import ModelError


def load(name: str, device: str, architecture: str = "AutoModel") -> tuple[Any, Any]:
    """The tokenizer and the model, ready for inference on `device`."""
    place = _place(device)
    transformers.logging.disable_progress_bar()
    try:
        model = getattr(transformers, architecture).from_pretrained(
            name, use_safetensors=True, trust_remote_code=False
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except Exception as error:  # the hub, the file system and each parser raise their own
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"cannot load the model {name!r}; give a hub name that can be reached, or a folder "
            f"with its config, tokenizer and safetensors files ({cause})"
        ) from error
    return tokenizer, model.to(place, torch.float32).eval().requires_grad_(False)


def _place(device: str) -> Any:
    gpus = torch.cuda.device_count()
    if device == "auto":
        return torch.device("cuda" if gpus else "cpu")
    place = torch.device(device)
    if place.type == "cuda" and (place.index or 0) >= gpus:
        raise ModelError(f'models.device is "{device}", but torch finds {gpus} GPUs; use "auto"')
    return place
