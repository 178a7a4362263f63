"""Measures that convert into one another, and words that multiply a number."""

import math

_MEASURES: dict[str, dict[str, float]] = {
    "ratio": {"% percent pct": 0.01, "‰": 0.001},
    "money": {"$ dollar usd buck": 1, "¢ cent": 0.01},
    "time": {
        "ns nanosecond": 1e-9, "µs μs microsecond": 1e-6, "ms millisecond": 1e-3,
        "s sec second 秒": 1, "min minute 分 分钟": 60, "h hr hour 小时 時間": 3600,
        "day 天": 86_400, "week": 604_800, "month": 2_629_800, "year yr": 31_557_600,
    },
    "length": {
        "nm nanometer": 1e-9, "µm μm micrometer micron": 1e-6, "mm millimeter millimetre": 1e-3,
        "cm centimeter centimetre": 0.01, "m meter metre 米": 1, "km kilometer kilometre": 1e3,
        "inch inches": 0.0254, "ft foot feet": 0.3048, "yd yard": 0.9144, "mi mile": 1609.344,
    },
    "mass": {
        "mg milligram": 1e-3, "g gram": 1, "kg kilo kilogram": 1e3, "tonne": 1e6,
        "oz ounce": 28.349523, "lb pound": 453.59237,
    },
    "volume": {
        "ml milliliter millilitre": 1e-3, "l liter litre": 1, "gal gallon": 3.785412,
        "quart": 0.946353, "pint": 0.473176, "cup": 0.236588,
    },
    "speed": {"m/s": 1, "km/h kph": 1 / 3.6, "mph": 0.44704},
    "angle": {"° degree deg": 1, "rad radian": 180 / math.pi},
    "energy": {"j joule": 1, "kj kilojoule": 1e3, "cal calorie": 4.184, "kcal": 4184},
    "power": {"w watt": 1, "kw kilowatt": 1e3},
}  # fmt: skip
_UNITS = {
    name: (measure, size)
    for measure, units in _MEASURES.items()
    for names, size in units.items()
    for name in names.split()
}
MULTIPLIERS = {
    "dozen": 12, "hundred": 1e2, "thousand": 1e3, "million": 1e6, "billion": 1e9,
    "trillion": 1e12, "千": 1e3, "万": 1e4, "亿": 1e8, "億": 1e8,
}  # fmt: skip


def unit_name(word: str) -> str:
    """A unit or a counted noun, in lower case and without its plural."""
    word = word.lower()
    return word if word in _UNITS or len(word) < 3 else word.removesuffix("s")


def is_unit(word: str) -> bool:
    return unit_name(word) in _UNITS


def conversion(source: str, target: str) -> float | None:
    """The factor from one unit to another, if both are known and measure the same thing."""
    if source in _UNITS and target in _UNITS and _UNITS[source][0] == _UNITS[target][0]:
        return _UNITS[source][1] / _UNITS[target][1]
    return None


def likely_conversions(unit: str) -> list[float]:
    """Factors to the units that a bare number beside this one may have been meant in."""
    if unit not in _UNITS:
        return []
    measure, size = _UNITS[unit]
    return [size, *(size / other for other in _MEASURES[measure].values())]
