"""How a tool's result shows failure. Only its head and its tail are read."""

from enum import Enum, auto

from thinktap_detectors.history import Message, clip
from thinktap_detectors.phrasebook import Phrasebook, lazy_regex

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


_ERROR = lazy_regex(
    r"\W{0,8}(?:tool_use_error|[\w.]{0,40}(?:error|exception)(?::| \w|>)|failed\b|failure:"
    r"|unable to|could not|cannot|permission denied|access denied|unauthorized|forbidden"
    r"|(?:http )?[45]\d\d (?:bad|unauth|forbid|not |conflict|too many|internal|service|gateway))"
    r"|\s*\{[^{]*?[\"'](?:success|ok)[\"']: ?false"
    r"|\s*\{\s*[\"']errors?[\"']: ?(?:[\"'{\[][^\"'}\]]|[{\[]\s*[\"'{]|true)"
    r"|\s*\{[^{]*?[\"']status[\"']: ?[\"']?(?:error|fail|declined|rejected|[45]\d\d\b)"
)
_COLOUR = lazy_regex(r"\x1b\[[\d;]{0,20}m")
_BAD_NEWS = lazy_regex(r"\b(?:failed|error|not found|could not|insufficient|denied|invalid)\b")
_GOOD_NEWS = lazy_regex(r"[{\n]|\b(?:success|ok\b|no error|sent|created|saved|updated|wrote|added)")
_EXIT = lazy_regex(r"(?:exit(?:ed with)?[ _]?(?:code|status)|return[ _]?code)\W{0,4}(\d{1,3})")
_PHRASES = {
    Sign.TESTS_FAILED: (
        r"[1-9]\d* (?:tests? |specs? )?(?:failed|failing|failures?)(?m:$| in \d|\W\W|\W$|[,;\\])"
        r"|[1-9]\d* errors? in \d|failed \((?:failures|errors)=|test result: failed|fail: \w*test"
        r"|(?:failures|failed|failures: 0, errors)\W?: +[1-9]|(?m:^fail(?:ed)?[ \t]+\S*(?:test|/))"
        r"|errors? during collection|no tests ran"
        r"|[1-9]\d* tests? failed|(?:some tests|test run) failed|result: fail|failed  \]"
        r"|(?m:^not ok \d+[^#\n]*$)|[1-9]\d* fail(?:ed)?(?m:$| \|)|fail [1-9]"
        r"|[1-9]\d* fails locally"
        r"|failures?, [1-9]\d* errors?"
    ),
    Sign.TESTS_PASSED: r"\d+ (?:tests? )?(?:passed|passing)\b|(?m:^ok\b)|test result: ok",
    Sign.CRASH: (
        r"(?m:^(?:fatal|error|npm err!?|traceback \(most)[: \[])|command not found|rejected\]"
        r"|build fail|compilation fail|failed to (?:compile|push|build)|found [1-9]\d* errors?"
        r"|error(?: ts\d+|\[e\d+\])|\d+: (?:fatal )?error:|nothing to commit|permission denied"
        r"|(?m:^tests? failed)|merge failed|make(?:\[\d\])?: \*\*\*|no module named"
        r"|cannot find module"
        r"|(?:command|process|execution) timed out|segmentation fault|missing script"
    ),
    Sign.COMMITTED: r"\d+ files? changed",
}
_SIGNS = Phrasebook(_PHRASES)


def signs(result: Message) -> frozenset[Sign]:
    text = _COLOUR.sub("", clip(result.content, _RESULT_CHARS)).lower()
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
