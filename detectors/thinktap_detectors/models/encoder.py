"""Sentences as vectors, in any language that the model knows."""

from collections.abc import Sequence

import numpy as np

from thinktap_detectors.models.head import Floats
from thinktap_detectors.models.loading import load

MOST_TOKENS = 64
_BATCH = 32


class Encoder:
    """A sentence-transformers model with mean pooling."""

    def __init__(self, name: str, device: str) -> None:
        self._tokenizer, self._model = load(name, device)

    def read(self, texts: Sequence[str]) -> Floats:
        """One row of unit length a text, from its first `MOST_TOKENS` tokens."""
        rows = np.zeros((len(texts), self._model.config.hidden_size), np.float32)
        ids = [
            # The tokenizer refuses a lone surrogate.
            self._tokenizer.encode(
                text.encode(errors="replace").decode(), truncation=True, max_length=MOST_TOKENS
            )
            for text in texts
        ]
        by_length = sorted(range(len(ids)), key=lambda index: len(ids[index]))  # least padding
        for start in range(0, len(ids), _BATCH):
            chosen = by_length[start : start + _BATCH]
            batch = self._tokenizer.pad(
                {"input_ids": [ids[index] for index in chosen]}, return_tensors="pt"
            ).to(self._model.device)
            states = self._model(**batch).last_hidden_state
            rows[chosen] = (states * batch["attention_mask"].unsqueeze(-1)).sum(1).cpu().numpy()
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        return rows
