"""How much of a text is new."""


def novelty_curve(text: str, points: int = 200) -> list[tuple[int, float]]:
    """The share of new wording along `text`, as at most `points` pairs of (end offset, 0..1)."""
    step = max(-(-len(text) // points), 64)
    seen: set[str] = set()
    curve = []
    for start in range(0, len(text), step):
        end = min(start + step, len(text))
        known = len(seen)
        seen.update(text[i : i + 16] for i in range(start, end))
        curve.append((end, round((len(seen) - known) / (end - start), 3)))
    return curve
