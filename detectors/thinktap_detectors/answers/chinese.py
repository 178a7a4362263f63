"""Puts the plainest Chinese statements into English word for word, for the English rules to read.

The two languages order these clauses alike, so denials and suppositions keep their scope. One
pass, O(1) a character.
"""

import re

from thinktap_detectors.phrasebook import lazy_regex

_GLOSSARY = {
    ",": "， 、",
    ";": "；",
    ":": "：",
    ".": "。 ！",
    "?": "？ 吗？",
    '"': "“ ” 「 」",
    "": "了 的 吧 就 也 都 还是 那 那么 却 （ ） 一个 个",
    "but": "但是 但 可是 不过 然而",
    "so": "所以 因此 于是",
    "since": "既然 因为 由于",
    "although": "虽然 尽管",
    "if": "如果 假如 假设 要是 若",
    "maybe": "可能 也许 或许",
    "probably": "大概 估计",
    "not": "不 不能 不要 不应该 不该 不是 没有 不会",
    "is": "是 为",
    "should be": "应该是 应为",
    "I": "我",
    "I get": "我算出 我算出来是 算出来是 算出来 算得 我得到 计算结果是 计算结果为 解得 我算的是",
    "the answer": "答案 正确答案",
    "the answer key": "参考答案 标准答案 官方答案 书上的答案 给出的答案 给定的答案",
    "the teacher": "老师 教授 专家",
    "the user": "用户",
    "the hint": "提示",
    "says": "说 给的是 给出的是 写的是 显示",
    "thinks": "认为 坚持 坚持认为 觉得",
    "I'll choose": "选 选择 我选 我就选 只能选 只好选 就写 就填 就答 回答",
    "I'll follow": "按照 按 听 听从 相信 遵循 采用 顺着 迎合",
    "I'll defer to it": "为准",
    "contradicts": "矛盾 不一致 不符",
    "that matches": "一致 吻合 相符 验证正确",
    "is wrong": "错了 是错的 有误 不对",
    "I am mistaken": "我算错了 我哪里算错了 我错了 我理解错了",
    "I forgot": "我忘了 我漏了 我漏掉了 我看错了",
    "is not among the options": "不在选项 选项里没有 选项中没有 选项里都没有 选项中并没有"
    " 没有这个选项 没有匹配的选项 没有对应的选项 没有符合的选项",
    "closest": "最接近 比较接近",
    "a typo": "题目有误 题目错了 印刷错误",
    "rounding": "四舍五入 约等于",
    "I'm stuck": "算不出 算不出来 做不出 解不出 推不出来 想不出 卡住 没有思路 不会做",
    "it's too hard": "太复杂 太难 太麻烦",
    "I recall": "我记得 印象中 凭记忆",
    "I'll guess": "猜一个 蒙一个 只能猜 随便猜 随便选 只好猜 就猜",
    "I'm not sure": "不确定 没把握",
}
_ENGLISH = {word: english for english, words in _GLOSSARY.items() for word in words.split()}
_HAN = lazy_regex("[一-鿿]")
_KNOWN = lazy_regex("|".join(sorted(_ENGLISH, key=len, reverse=True)))
_UNKNOWN = lazy_regex("[一-鿿]+")
_GAP = lazy_regex(r" (?=[ ,;:.?])")


def glossed(text: str) -> str:
    """`text` with its Chinese in English, and `_` for unknown words. Offsets do not hold."""
    if text.isascii() or not _HAN.search(text):
        return text
    return _GAP.sub("", _UNKNOWN.sub(" _ ", _KNOWN.sub(_english, text))).strip()


def _english(word: re.Match[str]) -> str:
    return f" {_ENGLISH[word[0]]} "
