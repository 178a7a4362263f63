"""The edited start of a reply."""

from dataclasses import dataclass

from thinktap.dialects.tags import HARMONY, THINK, Markers, ends_inside_block

_FINAL_CHANNEL = "".join(HARMONY.wrappers[:2])


@dataclass(frozen=True)
class Prefix:
    reasoning: str
    closed: bool = True  # if false, the think block stays open and the model reasons on
    answer: str = ""  # a forced start of the answer, for a closed block
    markers: Markers = THINK

    def text(self, *, opened: bool = False) -> str:
        """As the model would have written it. `opened`: the opening tag is there already."""
        gap = "\n" if self.markers is THINK else ""
        text = ("" if opened else self.markers.open + gap) + self.reasoning.lstrip()
        if not self.closed:
            return text
        return text.rstrip() + closing(self.markers) + self.answer

    def after(self, prompt: str) -> str:
        """A rendered prompt with this reply begun."""
        harmony = prompt.endswith(HARMONY.wrappers[0])
        prefix = Prefix(self.reasoning, self.closed, self.answer, HARMONY) if harmony else self
        return prompt + prefix.text(opened=ends_inside_block(prompt))

    def is_in(self, prompt: str) -> bool:
        """Whether a chat template has kept the reasoning. Many drop it."""
        return self.reasoning.strip() in prompt


def closing(markers: Markers) -> str:
    """What stands between the reasoning and the answer."""
    if markers is THINK:
        return f"\n{markers.close}\n\n"
    return markers.close + (_FINAL_CHANNEL if markers is HARMONY else "")
