"""Damage to a file's bytes, from a slip of the finger to a hostile value."""

import io
import re
import zipfile

NUMBERS = (
    *("0", "-0", "-1", "0.0000001", "1e-320", "1e308", "1e999", "-1e999", "nan", "inf", "-inf"),
    *("99", "255", "65536", "4294967296", "9" * 25, "9" * 5000, "1e9", "1e18", "0x10", "1_000"),
    *("1,5", "1.2.3", "٣", "²", "½", "1/0", "9**9**9", "0000", "24", "60", "61", "1677", "2263"),
    *("NaN", "Infinity", "null", "[]", "{}", "[[1]]", "999", "0.001", "1e-30", "1e29"),
)
WORDS = (
    *("", "null", "auto", "true", "[]", "{}", "[[a]]", "{a: {b: c}}", "*", "?", "[", "[z-a]", "&a"),
    *("m3", "kW", "degC", "delta_degF", "%", "L/min", "m**9999", "1/s", "dB", "h", "K", "UTC+99"),
    *("..", "../x", "/", ".", "\\", "%s{0}", "=1+1", "\ud800", "İ", "ß", "\u202e", "a" * 3000),
    *("A", "Z99", "A011", "A*", "site", "format", "extends", "time", "trend:", "Z", "PM", "T"),
)
MARKS = (*",;\t \"'\n\r\x00:-+./*()[]{}#|&!<>@=%^~\ufeff\u2028\x85\x0c", "\n\n", ": ", "\n  ")
_NUMBER, _WORD = re.compile(r"\d+(?:\.\d+)?"), re.compile(r"[^\W\d][\w.*]*")
_PAIR = re.compile(r"(\w+): (\[[^\[\]{}]*\]|[^\s{\[&*][^,{}\n]*)(,? ?)")
_FAMILIES = ("from", "to"), ("feed", "cooling_feed", "standby", "between"), ("water", "coolant")
_FACTORS = 0, 0.001, 0.1, 0.5, 2, 3, 10, 1000
_LEAVES = (
    *("0%", "40%", "60%", "0", "2", "1e99", "5 K", "9 degF", "1 min", "elapsed", "true"),
    *("A.tank01.charge", "A.tank*.charge", "A*.rack.power_cap", "A.primary.supply_temp"),
)
_FORMS = (
    *("({} + {})", "({} - {})", "{} * {}", "{} / {}", "-{}", "({} < {})", "({} and {})", "not {}"),
    *("min({})", "mean({})", "max({}, {})", "count({})", "any({})", "abs({})", "bad({})"),
    *("initial({})", "clamp({}, {}, {})", "if({} > 0%, {}, {})"),
)


def _swap(pattern, text, rng, choices):
    """One match becomes a choice, or every match like it does."""
    if not (found := list(pattern.finditer(text, 0, 20_000))):
        return text
    one, new = rng.choice(found), rng.choice(choices)
    if rng.random() < 0.15 and len(new) < 50:
        return text.replace(one[0], new)
    return text[: one.start()] + new + text[one.end() :]


def _once(text, rng, others):
    lines, at = text.split("\n"), rng.randrange(min(len(text), 20_000) + 1)
    line, other = rng.randrange(min(len(lines), 100)), rng.choice(others)[:20_000]
    match rng.randrange(14):
        case 0 | 1 | 2:
            return _swap(_NUMBER, text, rng, NUMBERS)
        case 3 | 4:
            return _swap(_WORD, text, rng, WORDS)
        case 5:
            return _swap(_WORD, text, rng, _WORD.findall(other) or WORDS)
        case 6:
            return text[:at] + rng.choice(MARKS) + text[at:]
        case 7:
            return text[:at] + text[at + rng.choice((1, 1, 2, 8, 100, len(text))) :]
        case 8:  # long runs find recursion, and regular expressions that backtrack
            run = rng.choice((rng.choice(MARKS), text[at : at + rng.randint(1, 6)]))
            return text[:at] + run * rng.choice((2, 40, 20_000)) + text[at:]
        case 9:
            lines.insert(line, rng.choice(other.split("\n")))
        case 10:
            lines.insert(line, lines.pop(rng.randrange(len(lines))))
        case 11:
            lines[line : line + 1] = [lines[line]] * rng.choice((0, 0, 2, 50))
        case 12:
            return text.replace(rng.choice(",;:-/.\t"), rng.choice(MARKS))
        case _:
            return _swap(_NUMBER, text, rng, [str(rng.randrange(10 ** rng.randint(1, 5)))])
    return "\n".join(lines)


def rewired(text, rng):
    """A slip that leaves the YAML whole, so that it reaches the piping, the sizes and the start."""
    for _ in range(rng.choice((1, 1, 2, 3))):
        pairs = list(_PAIR.finditer(text))
        if not pairs:
            break
        one = rng.choice(pairs)
        family = next((each for each in _FAMILIES if one[1] in each), [one[1]])
        value = rng.choice([each[2] for each in pairs if each[1] in family])
        if re.match(r"\d", value):
            value = _NUMBER.sub(
                f"{float(_NUMBER.match(value)[0]) * rng.choice(_FACTORS):g}", value, 1
            )
        new = f"{one[1]}: {value}{one[3]}" * (rng.random() < 0.9)
        text = text[: one.start()] + new + text[one.end() :]
    return text.encode()


def expression(rng, depth=3):
    """Sound in its grammar, and by chance in its units."""
    if not depth or rng.random() < 0.3:
        return rng.choice(_LEAVES)
    return rng.choice(_FORMS).format(*(expression(rng, depth - 1) for _ in range(3)))


def mutated(text, rng, others):
    for _ in range(rng.choice((1, 1, 1, 2, 2, 3, 6))):
        text = _once(text, rng, others)
    encoding = rng.choice(("utf-8",) * 18 + ("utf-16", "cp1252"))
    return text.encode(encoding, "replace" if encoding == "cp1252" else "surrogatepass")


def mutated_workbook(data, rng):
    """Damage inside one of its parts, or to the archive itself."""
    if rng.random() < 0.2:
        at = rng.randrange(len(data))
        return data[:at] + rng.randbytes(rng.choice((0, 1, 4))) + data[at + rng.choice((1, 4)) :]
    with zipfile.ZipFile(io.BytesIO(data)) as old:
        parts = {name: old.read(name) for name in old.namelist()}
    name = rng.choice([*parts, *["xl/worksheets/sheet1.xml"] * 12])
    parts[name] = mutated(parts[name].decode(), rng, [parts[name].decode()])
    with zipfile.ZipFile(out := io.BytesIO(), "w") as new:
        for name, part in parts.items():
            new.writestr(name, part)
    return out.getvalue()
