"""What a dialect has read of one response, gathered into as few pieces as will say it."""

from collections.abc import Hashable

from thinktap.config.limits import Limits
from thinktap.core.pieces import (
    CallPart,
    Failure,
    Finish,
    Identity,
    Logprobs,
    Piece,
    Served,
    Sight,
    Text,
    Unreadable,
    Usage,
)
from thinktap.dialects.families import Family, family_of
from thinktap.dialects.shape import well_formed
from thinktap_detectors import Channel, Message, Token, ToolCall, Visibility
from thinktap_detectors.history import clip

MOST_CALLS = 4096
NAME_CHARS = 512
SERVED_CHARS = 8000  # kept of the arguments, and of the result, of a provider's own tool
LOWEST_LOGPROB = -9999.0  # what OpenAI sends for minus infinity
_MOST_TOKENS = 2**40
# Servers of open models fill the field with a UUID or a hash. A real one holds the reasoning.
_REAL_SIGNATURE_CHARS = 100
_REASONING, _ANSWER = Channel.REASONING, Channel.ANSWER


class Reading:
    """O(1) a character. Between takes it holds a few words for each choice and each call."""

    def __init__(self, limits: Limits, model: str = "") -> None:
        self.limits = limits
        self.choices = limits.choices
        self.identified = False
        self.odd = False  # strings may hold halves of surrogate pairs
        self._pieces: list[Piece] = []
        self._run: list[str] = []
        self._run_channel: Channel | None = None
        self._run_choice = 0
        self._family = family_of(model[:NAME_CHARS]) if model else Family.UNKNOWN
        self._identity = Identity()
        self._sights: dict[int, Sight] = {}
        self._calls: dict[tuple[int, Hashable], int] = {}
        self._call_counts: dict[int, int] = {}
        self._halves: dict[tuple[int, Channel | int], str] = {}
        self._said: set[str] = set()

    def add(self, piece: Piece) -> None:
        if self._run:
            self._end_run()
        self._pieces.append(piece)

    def answer(self, text: str, choice: int = 0) -> None:
        if self._run_channel is not _ANSWER or choice != self._run_choice:
            self._start_run(_ANSWER, choice)
        self._run.append(text)

    def thought(self, text: str, choice: int = 0, summary: bool = False) -> None:
        """More reasoning. `summary` is the wire's word; the model's family may know better."""
        if self._run_channel is not _REASONING or choice != self._run_choice:
            self._show(choice, summary)
            self._start_run(_REASONING, choice)
        self._run.append(text)

    def sealed(self, choice: int = 0, signature: str | None = None) -> None:
        """Reasoning that only the provider can read: an encrypted block, or a signature."""
        real = signature is None or len(signature) >= _REAL_SIGNATURE_CHARS
        if self._family is Family.OPEN or (self._family is Family.UNKNOWN and not real):
            return
        known = self._sights.get(choice)
        if known is None or known.visibility is Visibility.HIDDEN:
            self._see(Sight(Visibility.HIDDEN, True, choice))
        else:
            raw = self._family is Family.SIGNED_RAW and signature is not None
            self._see(Sight(known.visibility if raw else Visibility.SUMMARY, True, choice))

    def unshown(self, choice: int = 0) -> None:
        """The model reasoned, whether or not any text of it follows."""
        if choice not in self._sights and self._family is not Family.OPEN:
            self._see(Sight(Visibility.HIDDEN, False, choice))

    def open_call(
        self, key: Hashable, name: str, arguments: str = "", choice: int = 0, id: str | None = None
    ) -> bool:
        """Begin a call, which `key` names until another call takes that key."""
        index = self._call_counts.get(choice, 0)
        if index >= MOST_CALLS:
            self._calls.pop((choice, key), None)
            self.unreadable("too_many_calls")
            return False
        self._call_counts[choice] = index + 1
        self._calls[choice, key] = index
        name, id = well_formed(name[:NAME_CHARS]), well_formed((id or "")[:NAME_CHARS])
        self.add(CallPart(index, name, arguments, choice, id))
        return True

    def extend_call(self, key: Hashable, arguments: str, choice: int = 0, name: str = "") -> None:
        """More of an open call. With no such call, as for a provider's own tool, nothing."""
        index = self._calls.get((choice, key))
        if index is None or not (arguments or name):
            return
        last = self._pieces[-1] if self._pieces and not (name or self._run) else None
        if isinstance(last, CallPart) and last.index == index and last.choice == choice:
            last.arguments += arguments
        else:
            self.add(CallPart(index, well_formed(name[:NAME_CHARS]), arguments, choice))

    def close_call(self, key: Hashable) -> None:
        self._calls.pop((0, key), None)

    def served(self, call: ToolCall, result: Message, choice: int = 0) -> None:
        """A call that the provider ran itself, which is none of the client's."""
        arguments, text = (
            well_formed(clip(t, SERVED_CHARS)) for t in (call.arguments, result.content)
        )
        call = ToolCall(well_formed(call.name[:NAME_CHARS]), arguments)
        result = Message("tool", text, is_error=result.is_error, images=result.images)
        self.add(Served(call, result, choice))

    def logprobs(self, tokens: list[Token], choice: int = 0, of: Channel | None = None) -> None:
        if tokens:
            self.add(Logprobs(tokens, choice, of))

    def identify(self, response_id: str | None, model: str | None) -> None:
        known = self._identity
        if (response_id and not known.id) or (model and not known.model):
            self._identity = Identity(
                known.id or well_formed((response_id or "")[:NAME_CHARS]),
                known.model or well_formed((model or "")[:NAME_CHARS]),
            )
            self.identified = bool(self._identity.id and self._identity.model)
            if self._family is Family.UNKNOWN:
                self._family = family_of(self._identity.model)
            self.add(self._identity)

    def usage(
        self,
        inputs: int | None,
        outputs: int | None,
        reasoning: int | None = None,
        cached: int | None = None,
        written: int | None = None,
        written_for_an_hour: int | None = None,
    ) -> None:
        given = inputs, outputs, reasoning, cached, written, written_for_an_hour
        counts = [n if n is None or 0 <= n < _MOST_TOKENS else None for n in given]
        if counts[:2] != [None, None]:
            self.add(Usage(*counts))

    def finished(self, reason: str | None, choice: int = 0) -> None:
        if reason:
            self.add(Finish(well_formed(reason[:NAME_CHARS]), choice))

    def failure(self) -> None:
        self._once("", Failure())

    def unreadable(self, reason: str) -> None:
        self._once(reason, Unreadable(reason))

    def take(self, last: bool = False) -> list[Piece]:
        """The pieces since the last take."""
        if self._run:
            self._end_run()
        pieces, self._pieces = self._pieces, []
        if self.odd:
            pieces = [piece for piece in pieces if self._mend(piece)]
            if last:
                pieces += [
                    Text(of, "\ufffd", n)
                    if isinstance(of, Channel)
                    else CallPart(of, "", "\ufffd", n)
                    for n, of in self._halves
                ]
                self._halves.clear()
        return pieces

    def _once(self, key: str, piece: Piece) -> None:
        if key not in self._said:
            self._said.add(key)
            self.add(piece)

    def _start_run(self, channel: Channel, choice: int) -> None:
        if self._run:
            self._end_run()
        self._run_channel, self._run_choice = channel, choice

    def _end_run(self) -> None:
        if self._run_channel and (text := "".join(self._run)):
            self._pieces.append(Text(self._run_channel, text, self._run_choice))
        self._run.clear()

    def _show(self, choice: int, summary: bool) -> None:
        known = self._sights.get(choice)
        if known and known.visibility is not Visibility.HIDDEN:
            return
        family = self._family
        if family is not Family.UNKNOWN:
            summary = family in (Family.SIGNED_SUMMARY, Family.SUMMARY)
        signed = family in (Family.SIGNED_RAW, Family.SIGNED_SUMMARY) or bool(
            known and known.signed
        )
        sight = Sight(Visibility.SUMMARY if summary else Visibility.RAW, signed, choice)
        if known or summary or signed:
            self._see(sight)
        else:
            self._sights[choice] = sight  # plain raw text goes without saying

    def _see(self, sight: Sight) -> None:
        if sight != self._sights.get(sight.choice):
            self._sights[sight.choice] = sight
            self.add(sight)

    def _mend(self, piece: Piece) -> bool:
        """Join a surrogate pair that came in two deltas. False if nothing is left of the piece."""
        if isinstance(piece, Text):
            piece.text = self._whole((piece.choice, piece.channel), piece.text)
            return bool(piece.text)
        if isinstance(piece, CallPart):
            piece.arguments = self._whole((piece.choice, piece.index), piece.arguments)
        return True

    def _whole(self, key: tuple[int, Channel | int], text: str) -> str:
        text = self._halves.pop(key, "") + text
        if "\ud800" <= text[-1:] <= "\udbff":
            text, self._halves[key] = text[:-1], text[-1]
        return well_formed(text)


def token(text: str | None, logprob: float | None, top: list[float | None]) -> Token:
    """A token whose logprobs are all finite, and at most zero."""
    return Token(well_formed(text or ""), _finite(logprob), tuple(map(_finite, top)))


def _finite(logprob: float | None) -> float:
    # llama.cpp writes minus infinity as null, and NaN fails every comparison.
    return min(logprob, 0.0) if logprob is not None and logprob > LOWEST_LOGPROB else LOWEST_LOGPROB
