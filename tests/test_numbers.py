import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nla_paper.grounding.claims import find_claims
from nla_paper.grounding.dates import read_dates, read_times
from nla_paper.numbers import read_numbers

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def values(text):
    return [
        (number.low, number.high) if number.low != number.high else number.low
        for number in read_numbers(text)
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It weighs 1,250.5 tonnes and costs £3.2bn.", [1250.5, 3.2e9]),
        ("Some 2 500 000 people, or 7.5 per cent.", [2.5e6, 7.5]),
        ("two hundred thousand men and a dozen ships", [200_000, 12]),
        ("between two hundred and three hundred", [(200, 300)]),
        ("one and three quarter miles, half a million votes", [1.75, 500_000]),
        ("a third of them joined a third party", [pytest.approx(1 / 3), 3]),
        ("the forty-second regiment waited forty seconds", [42, 40]),
        ("It fell to −40 °C.", [-40]),
        ("6.02×10^23 atoms, 3 × 10⁸ m/s and 10^6 cells", [6.02e23, 3e8, 1e6]),
        ("CO2 and H2O over 5 km2", [5]),
        ("No one knows which one.", []),
        ("It ended.5 more came.", [5]),
        # ranges
        ("10–15 km", [(10, 15)]),
        ("$2 to 3 million", [(2e6, 3e6)]),
        ("from 500 to 2 million", [(500, 2e6)]),
        ("1914–18 and 1999–00", [(1914, 1918), (1999, 2000)]),
        ("in the 2004/05 season", [(2004, 2005)]),
        ("They won 3–1.", [3, 1]),
        # decades and centuries
        ("the 1960s and the 1800s", [(1960, 1969), (1800, 1899)]),
        ("the 20th century", [(1901, 2000)]),
        ("a nineteenth-century inn", [(1801, 1900)]),
        ("the 15th and 16th centuries", [(1401, 1600)]),
        ("from the 9th to the 11th century", [(801, 1100)]),
        ("two centuries later", [2]),
        # BC
        ("44 BC and AD 79", [-44, 79]),
        ("428–348 BCE", [(-428, -348)]),
        ("the 5th century BC", [(-500, -401)]),
        ("the 3rd millennium B.C.", [(-3000, -2001)]),
        ("the 490s BC", [(-499, -490)]),
        ("the 80s BC", [(-89, -80)]),
    ],
)
def test_values(text, expected):
    assert values(text) == expected


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("5%", "%"),
        ("5 ships", ""),
        ("$5m", "$"),
        ("5m", "m"),
        ("five dollars", "$"),
        ("5 in Rome", ""),
        ("5 sq mi", "mi2"),
        ("a 5-year-old", "age"),
    ],
)
def test_units(text, unit):
    assert [number.unit for number in read_numbers(text)] == [unit]


def in_words(n):
    small = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen".split()
    for size, name in [(10**9, "billion"), (10**6, "million"), (1000, "thousand"), (100, "hundred")]:
        if n >= size:
            rest = n % size
            return f"{in_words(n // size)} {name}" + (
                f"{' and' if rest < 100 else ''} {in_words(rest)}" if rest else ""
            )
    return (
        small[n]
        if n < 20
        else "twenty thirty forty fifty sixty seventy eighty ninety".split()[n // 10 - 2]
        + (f"-{small[n % 10]}" if n % 10 else "")
    )


@quick
@given(st.integers(2, 10**12 - 1))
def test_any_integer_in_digits_or_words(n):
    for written in (str(n), f"{n:,}", in_words(n)):
        [number] = read_numbers(text := f"They had {written} ships.")
        assert (number.low, number.high, text[number.start : number.end]) == (n, n, written)


PIECES = [
    *'0123456789 ,.-–/%$^:e½\n"İ٣²',
    " million",
    " and ",
    " to ",
    "one",
    " half",
    "th",
    " century",
    " BC",
    "May ",
    " a ",
    "Token ",
    "second",
    "s",
]


@quick
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join) | st.text(max_size=30))
def test_any_text_gives_sound_spans(text):
    numbers = read_numbers(text)
    assert all(number.low <= number.high for number in numbers)
    assert all(first.end <= second.start for first, second in zip(numbers, numbers[1:], strict=False))
    assert all(0 <= item.start < item.end <= len(text) for item in [*numbers, *find_claims(text)])


@quick
@given(
    st.dates().filter(lambda date: date.year >= 1000),
    st.sampled_from(["%d %B %Y", "%B %d, %Y", "%b. %d, %Y", "%Y-%m-%d"]),
)
def test_any_date_in_any_form(date, form):
    assert [found.parts for found in read_dates(f"It fell on {date.strftime(form)}.")] == [
        (date.year, date.month, date.day)
    ]


@quick
@given(st.times())
def test_a_time_is_the_same_on_either_clock(time):
    [twelve], [full] = read_times(time.strftime("at %I:%M %p")), read_times(time.strftime("at %H:%M UTC"))
    assert twelve.says(full) and twelve.parts == (time.hour % 12, time.minute, time.hour >= 12)
