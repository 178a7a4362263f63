"""How a tool's result shows failure. Only its head and its tail are read."""

import re
from enum import Enum, auto

from thinktap_detectors.history import Message, clip
from thinktap_detectors.phrasebook import Phrasebook

_RESULT_CHARS = 2400
_STATUS_CHARS = 200


class Sign(Enum):
    ERROR = auto()  # the result is an error, and does not just hold the word
    REFUSAL = auto()  # one short line of bad news
    CLEAN_EXIT = auto()
    CRASH = auto()
    TESTS_FAILED = auto()
    TESTS_PASSED = auto()
    COMMITTED = auto()


_ERROR = re.compile(
    r"\W{0,8}(?:tool_use_error|[\w.]{0,40}(?:error|exception)(?::| \w|>)|failed\b|failure:"
    r"|unable to|could not|cannot|permission denied|access denied|unauthorized|forbidden"
    r"|(?:http )?[45]\d\d (?:bad|unauth|forbid|not |conflict|too many|internal|service|gateway))"
    r"|\s*\{[^{]*?[\"'](?:success|ok)[\"']: ?false"
    r"|\s*\{\s*[\"']errors?[\"']: ?(?:[\"'{\[][^\"'}\]]|[{\[]\s*[\"'{]|true)"
    r"|\s*\{[^{]*?[\"']status[\"']: ?[\"']?(?:error|fail|declined|rejected|[45]\d\d\b)"
)
_BAD_NEWS = re.compile(r"\b(?:failed|error|not found|could not|insufficient|denied|invalid)\b")
_GOOD_NEWS = re.compile(r"[{\n]|\b(?:success|ok\b|no error|sent|created|saved|updated|wrote|added)")
_EXIT = re.compile(r"(?:exit(?:ed with)?[ _]?(?:code|status)|return[ _]?code)\W{0,4}(\d{1,3})")
_PHRASES = {
    Sign.TESTS_FAILED: (
        r"[1-9]\d* (?:tests? |specs? )?(?:failed|failing|failures?)(?m:$| in \d|\W\W|\W$|[,;\\])"
        r"|[1-9]\d* errors? in \d|failed \((?:failures|errors)=|test result: failed|fail: \w*test"
        r"|(?:failures|failed|failures: 0, errors)\W?: +[1-9]|(?m:^fail(?:ed)?[ \t]+\S*(?:test|/))"
        r"|errors? during collection|no tests ran"
    ),
    Sign.TESTS_PASSED: r"\d+ (?:tests? )?(?:passed|passing)\b|(?m:^ok\b)|test result: ok",
    Sign.CRASH: (
        r"(?m:^(?:fatal|error|npm err!?|traceback \(most)[: \[])|command not found|rejected\]"
        r"|build fail|compilation fail|failed to (?:compile|push|build)|found [1-9]\d* errors?"
        r"|error(?: ts\d+|\[e\d+\])|\d+: (?:fatal )?error:|nothing to commit|permission denied"
        r"|(?m:^tests? failed)|merge failed"
    ),
    Sign.COMMITTED: r"\d+ files? changed",
}
_SIGNS = Phrasebook(_PHRASES)


def signs(result: Message) -> frozenset[Sign]:
    text = clip(result.content, _RESULT_CHARS).lower()
    found = _SIGNS.find(text)
    if result.is_error or _ERROR.match(text[:_STATUS_CHARS]):
        return found | {Sign.ERROR}
    if status := _EXIT.search(clip(text, 2 * _STATUS_CHARS)):
        return found | {Sign.ERROR if int(status[1]) else Sign.CLEAN_EXIT}
    if (
        len(text) <= _STATUS_CHARS
        and _BAD_NEWS.search(text)
        and not _GOOD_NEWS.search(text.strip())
    ):
        return found | {Sign.REFUSAL}
    return found
