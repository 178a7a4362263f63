"""`language_drift`: the answer ends in a language that nobody used or asked for."""

import re
from collections import Counter
from itertools import islice

from thinktap_detectors.detector import Context
from thinktap_detectors.findings import Channel, Evidence, Finding
from thinktap_detectors.history import clip
from thinktap_detectors.languages import LATIN_LANGUAGES, SHARED_WORDS, language_weights

_READ_CHARS = 4000
_ENDING_CHARS = 500
_MESSAGES = 8
_LEAST_ANSWER = 80  # letters: a whole sentence or two
_LEAST_QUESTION = 30
_CLEAR_SHARE = 0.7

_ACCENT = re.compile("[¿¡À-ÖØ-öø-ɏ]")
_QUOTED = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*`|\$\$.*?\$\$|^ *[>|][^\n]*"
    r"|(?<![:,{\[] )(?<![:,{\[])\"[^\"\n]{1,300}\""  # but not a string in JSON
    r"|“[^”\n]{1,300}”|「[^」\n]{1,300}」|«[^»\n]{1,300}»",
    re.DOTALL | re.MULTILINE,
)
# A request that speaks of translating or of a tongue may be answered in any.
_ANY_LANGUAGE = (
    r"translat|locali[sz]|\bi18n|lingual|\btradu[ciktzç]|übersetz|vertaal|tłumacz|çevir|terjemah"
    r"|\bdịch|перев[еоё]|перекла|ترجم|अनुवाद|แปล|翻[译訳譯]|[译譯訳]|번역"
    r"|\b(?:(?:another|other|foreign|native|my|their|his|her|local|original|different) language"
    r"|language of)"
)
# Each language's name, or its speakers' home, in the languages that are told apart.
_NAMES = {
    "English": r"english|ingl[eéê]s|anglais|englisch|engels|angielsk|ingiliz|inggris|tiếng anh"
    r"|англ|αγγλ|אנגלית|[إا]نجليزي|انگلیسی|अंग्रे|อังกฤษ|英[语語文単作会]|영어|영문",
    "Spanish": r"spani|spain|espa[ñgn]|spagn|castell|m[eé]xic|испан|西班牙|スペイン|스페인",
    "Portuguese": r"portug|portogh|bra[sz]il|португ|葡萄牙|ポルトガル|포르투갈",
    "French": r"french|fran[cçzs]|québec|франц|法[语語文国]|フランス|프랑스",
    "German": r"german|deutsch|alem[aáã]|allemand|tedesc|duits|немец|德[语語文国]|ドイツ|독일",
    "Italian": r"ital[iy]|итальян|意大利|イタリア|이탈리아",
    "Dutch": r"dutch|nether|nederl|n[ée]erland|niederl|holl?[aä]nd|afrikaans|荷兰|オランダ",
    "Polish": r"polish|poland|polsk|pol[ao][cn]|polnisch|польск|波兰|ポーランド",
    "Turkish": r"t[uü]rk|turc|турец|土耳其|トルコ",
    "Indonesian": r"indon[eé]s|malay|bahasa|индонез|印尼|インドネシア",
    "Vietnamese": r"vi[eệ]t|вьетнам|越南|ベトナム|베트남",
    "Chinese": r"chin[aeêo]|cinese|mandarin|cantonese|taiwan|\bzh\b|кита|中[文国國]|[汉漢]|중국",
    "Japanese": r"jap[aoó]|giappon|kanji|\bja\b|япон|日[本语語文]|일본",
    "Korean": r"[kc]or[eé][ae]|hangul|\bko\b|коре|[韩韓]",
    "Cyrillic": r"\bruss?[eiao]|ukrain|bulgar|serb|belarus|kazakh|mongol|macedon|cyrillic|\bru\b"
    r"|俄|ロシア|러시아",
    "Greek": r"gree[kc]|gr[ei]e?[cg]|греч|希腊|ギリシャ",
    "Hebrew": r"h[eé]br|yiddish|israel|иврит|希伯来|ヘブライ",
    "Arabic": r"[aá]rab|persian|farsi|urdu|pashto|араб|阿拉伯|アラビア",
    "Devanagari": r"hindi|marathi|nepal|sanskrit|хинди|印地|ヒンディー",
    "Bengali": r"bengal|bangla|assam",
    "Tamil": r"tamil",
    "Thai": r"thai|ta[iï]land|тайск|泰|タイ語",
}


def language_drift(context: Context) -> Finding | None:
    answer, asked = context.transcript.answer, context.asked
    if " the " in answer[-_LEAST_ANSWER:] and asked[-_READ_CHARS:].count(" the ") > 1:
        return None  # by far the commonest case
    language = _leading(language_weights(answer[-_ENDING_CHARS:]), _LEAST_ANSWER, share=0.5)
    if language is None:
        return None
    recent = islice((m for m in reversed(context.messages) if m.role == "user"), _MESSAGES)
    questions: list[str] = []
    used: Counter[str] = Counter()
    for message in recent:
        questions.append(message.content)
        used.update(language_weights(text := clip(message.content, _READ_CHARS // 2)))
        if _may_be(language, used, text):
            return None
    expected = _leading(used, _LEAST_QUESTION)
    ending = _prose_ending(answer)
    if expected is None or _leading(language_weights(ending), _LEAST_ANSWER) != language:
        return None
    if _is_invited(language, questions, context):
        return None
    start = max(len(answer) - _ENDING_CHARS, 0)
    return Finding(
        detector="delivery",
        kind="language_drift",
        score=0.8,
        message=f"the user wrote in {expected}, and the answer ends in {language}",
        evidence=[Evidence(Channel.ANSWER, start, len(answer))],
    )


def _may_be(language: str, used: Counter[str], text: str) -> bool:
    """Whether it may be the user's own. A few words can be, above a page of pasted English."""
    if language == "English":
        return used[language] >= min(_LEAST_ANSWER, used.total() / 4)
    if language in LATIN_LANGUAGES:
        unsure = _ACCENT.search(text) or not SHARED_WORDS.isdisjoint(text.lower().split())
        return bool(used[language] or (unsure and used.keys() <= {"English"}))
    return bool(used[language] or (language == "Japanese" and used["Chinese"]))


def _leading(weights: Counter[str], least: int, share: float = _CLEAR_SHARE) -> str | None:
    language = max(weights, key=weights.__getitem__, default=None)
    is_clear = language and weights[language] >= max(least, share * weights.total())
    return language if is_clear else None


def _prose_ending(answer: str) -> str:
    start = max(len(answer) - _READ_CHARS, 0)
    opened = "```" * (answer.count("```", 0, start) % 2)
    return _QUOTED.sub(" ", opened + answer[start:])[-_ENDING_CHARS:]


def _is_invited(language: str, questions: list[str], context: Context) -> bool:
    """Whether the request names the language, or gave the model text in it to pass on."""
    system = [m.content for m in context.messages[:_MESSAGES] if m.role == "system"]
    first = next(m.content for m in context.messages if m.role == "user")
    told = "\n".join(clip(text, 4 * _READ_CHARS) for text in (*system, first, *questions)).lower()
    if re.search(f"{_ANY_LANGUAGE}|{_NAMES[language]}", told):
        return True
    if language == "English":
        return False  # system prompts and tool results are in English whoever the user is
    given = (m.content for m in context.messages[-_MESSAGES:] if m.role == "tool")
    weights = (language_weights(clip(text, _READ_CHARS)) for text in (*system, *given))
    return any(weight[language] >= _LEAST_QUESTION for weight in weights)
