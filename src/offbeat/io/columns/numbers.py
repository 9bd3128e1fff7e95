"""Numbers written as text: decimal commas, thousands marks, accountants' minus signs, units and missing values."""

import math
import re
import unicodedata

import polars as pl

from offbeat._core.errors import OffbeatError
from offbeat.io.columns import units
from offbeat.io.layout import NumberFormat
from offbeat.io.readings import Codes

# These patterns run in Python on a sample and in Polars on the column, so they keep to the syntax of both.
_MISSING = (
    r"(?i)^(|[-\u2013\u2014?.*]+|n/?a|n\.a\.|[+-]?nan|nat|null|none|nil|undefined|missing|no data|<na>|"
    r"\\n|#+|#[a-z/0]+[!?]|#n/?[av])$"
)
_INFINITE = r"(?i)^[+-]?(inf|infinity|∞)$"
_NUMBER = (
    r"^(?P<open>\()?(?P<sign>[+-])?\s*(?P<currency>[$€£¥₹]|(?:USD|EUR|GBP|CHF) )?\s*(?P<late_sign>[-(])?"
    r"(?P<digits>[0-9](?:[0-9.,' ]*[0-9])?\.?|[.,][0-9]+)(?P<exponent>[eE][+-]?[0-9]+)?(?P<minus>-)?"
    r"(?P<space>\s*)(?P<unit>(?:[KMG°%] |Mil |deg )?[^\s0-9.,:;()+_/'-][^\s0-9,:;()]{0,14}[23]?(?:/[a-z]+)?)?"
    r"(?P<close>\))?$"
)
_WRITTEN_WITH = {
    ".": r"^([0-9]*|[1-9][0-9]{0,2}([,' ][0-9]{2,3})*[,' ][0-9]{3})(\.[0-9]*)?$",
    ",": r"^([0-9]*|[1-9][0-9]{0,2}([.' ][0-9]{3})+)(,[0-9]*)?$",
}
_TYPOGRAPHY = {"\u2212": "-", "\u2013": "-", "\u2019": "'"}
_KEPT_AS_TEXT = r"""^(?:'(.*)|="(.*)")$"""  # the two ways to stop a spreadsheet from reformatting a number
_TRUTH = {"true": 1.0, "false": 0.0}
_MAY_BE_NUMBER = r"(?i)\p{N}|true|false"
_COMMA_NOTE = "Read numbers with a decimal comma."
_MAX_UNITS = 200


def _tidy(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).translate(str.maketrans(_TYPOGRAPHY)).strip()
    return re.sub(_KEPT_AS_TEXT, r"\1\2", plain)


def is_missing(text: str) -> bool:
    """Whether a cell is empty or says that there is no value."""
    return bool(re.match(_MISSING, text.strip()))


def is_number(text: str) -> bool:
    """Whether a cell is a number under either decimal mark.

    >>> [is_number(text) for text in ("1 234,5", "13.7 °C", "(12)", "5xx", "10.0.0.1")]
    [True, True, True, False, False]
    """
    text = _tidy(text)
    parts = re.match(_NUMBER, text)
    if not parts:
        return text.lower() in _TRUTH or bool(re.match(_INFINITE, text))
    plausible = not parts["unit"] or bool(parts["space"]) or units.is_unit(parts["unit"])
    balanced = text.count("(") == text.count(")")
    return plausible and balanced and any(re.match(pattern, parts["digits"]) for pattern in _WRITTEN_WITH.values())


def shown_decimal(cells: list[str]) -> str | None:
    """The decimal mark that these cells prove, if any: 12,5 does, and 1,250 does not."""
    found = [parts["digits"] for cell in cells if (parts := re.match(_NUMBER, _tidy(cell)))]
    fits = {mark: sum(bool(re.match(pattern, digits)) for digits in found) for mark, pattern in _WRITTEN_WITH.items()}
    return None if fits["."] == fits[","] else max(fits, key=fits.__getitem__)


def parse_numbers(
    texts: pl.Series, known: NumberFormat, notes: list[str], *, likely: str | None = None, groups: Codes | None = None
) -> tuple[pl.Series, NumberFormat]:
    """A text column as Float64, and its format as far as it is known now. Unreadable cells are null, and noted.

    `likely` is the decimal mark of the rest of the file. `groups` numbers the series of a long table, each of which
    may have a unit of its own.

    >>> parse_numbers(pl.Series(["900 kB", "1,2 MB", "n/a"]), NumberFormat(), [])[0].to_list()
    [900.0, 1200.0, None]
    """
    if known.decimal is None and likely == "," and shown_decimal(texts.drop_nulls().head(100).to_list()) == ",":
        known = NumberFormat(",", known.units)
        notes.append(_COMMA_NOTE)
    if not any(unit and units.factor("", unit) for unit in known.units):
        with_points = texts.str.replace(",", ".", literal=True) if known.decimal == "," else texts
        plain = with_points.cast(pl.Float64, strict=False)
        points_may_group = (known.decimal or likely) == "," and texts.str.contains(".", literal=True).any()
        if plain.null_count() == texts.null_count() and not points_may_group:
            return plain, known
        words = texts.filter(plain.is_null()).drop_nulls()
        if not points_may_group and not words.str.contains(_MAY_BE_NUMBER).any():
            _note_unreadable(words.filter(~_split(words)["missing"]), notes)
            return plain, known
    cells = _split(texts)
    decimal = known.decimal or _settle_decimal(cells["digits"].drop_nulls(), likely, texts.name, notes)
    odd = [unit for unit in cells.filter(pl.col("space") == "")["unit"].unique() if unit and not units.is_unit(unit)]
    balanced = pl.col("text").str.contains("(", literal=True) == pl.col("close").is_not_null()
    cells = cells.with_columns(value=pl.when(balanced & ~pl.col("unit").is_in(odd)).then(_value(decimal or ".")))
    values, targets = _convert(cells, known.units, groups, texts.name, notes)
    _note_unreadable(texts.filter(values.is_null() & ~cells["missing"]), notes)
    return values.alias(texts.name), NumberFormat(decimal, targets)


def _note_unreadable(cells: pl.Series, notes: list[str]) -> None:
    if len(cells):
        example = f"such as {cells[0][:40]!r}"
        notes.append(f"{len(cells):,} cell(s) of {cells.name!r} are not numbers, {example}, and count as missing.")


def typed_numbers(texts: pl.Series, likely: str | None) -> pl.Series:
    """A text column as integers if every cell is one, and else as `parse_numbers` reads it."""
    whole = texts.cast(pl.Int64, strict=False)
    if whole.null_count() == texts.null_count():
        return whole
    return parse_numbers(texts, NumberFormat(), [], likely=likely)[0]


def _split(texts: pl.Series) -> pl.DataFrame:
    text = pl.col("text")
    return (
        pl.LazyFrame({"text": texts})
        .select(text.str.normalize("NFKC").str.replace_many(_TYPOGRAPHY).str.strip_chars())
        .select(text.str.replace(_KEPT_AS_TEXT, "${1}${2}"))
        .with_columns(
            parts=text.str.extract_groups(_NUMBER),
            missing=(text.str.contains(_MISSING) | text.str.contains(_INFINITE)).fill_null(True),
        )
        .unnest("parts")
        .with_columns(unit=pl.concat_str("currency", "unit", ignore_nulls=True).str.strip_chars())
        .collect()
    )


def _magnitude(digits: pl.Expr, decimal: str) -> pl.Expr:
    bare = digits.str.replace_all(f"[^0-9{decimal}]", "").str.replace(",", ".", literal=True)
    return pl.when(digits.str.contains(_WRITTEN_WITH[decimal])).then(bare)


def _value(decimal: str) -> pl.Expr:
    size = (_magnitude(pl.col("digits"), decimal) + pl.col("exponent").fill_null("")).cast(pl.Float64, strict=False)
    negative = (pl.col("sign") == "-") | pl.any_horizontal(pl.col("open", "late_sign", "minus").is_not_null())
    truth = pl.col("text").str.to_lowercase().replace_strict(_TRUTH, default=None, return_dtype=pl.Float64)
    return pl.when(negative).then(-size).otherwise(size).fill_null(truth)


def _settle_decimal(digits: pl.Series, likely: str | None, column: str, notes: list[str]) -> str | None:
    """The decimal mark: as the cells prove, else as makes their sizes agree, else as in the rest of the file."""
    marked = digits.str.contains("[.,]")
    if not marked.any():
        return None
    readings = digits.to_frame().select(
        _magnitude(pl.first(), mark).cast(pl.Float64, strict=False).alias(mark) for mark in _WRITTEN_WITH
    )
    if readings["."].count() != readings[","].count():
        decimal = max(_WRITTEN_WITH, key=lambda mark: readings[mark].count())
        if decimal == ",":
            notes.append(_COMMA_NOTE)
        return decimal
    example = digits.filter(marked)[0]
    decimal = likely or "."
    bare = readings.filter(~marked & (pl.col(".") > 0))["."].median()
    if isinstance(bare, float) and (likely == "," or "," in example) and readings.filter(marked)["."].count():
        sizes = readings.filter(marked).median().row(0, named=True)
        decimal = min(sizes, key=lambda mark: abs(math.log((sizes[mark] or bare) / bare)))
    if decimal == "," or "," in example:
        role = "decimal" if decimal in example else "thousands"
        notes.append(f"In {column!r}, {example!r} can be read two ways; its mark was taken for a {role} mark.")
    return decimal


def _convert(
    cells: pl.DataFrame, known: tuple[str, ...], groups: Codes | None, column: str, notes: list[str]
) -> tuple[pl.Series, tuple[str, ...]]:
    """Bring each cell to the first unit of its kind in the column. A bare number is in its series' unit."""
    cells = cells.select("value", "unit", series=pl.lit(0) if groups is None else pl.Series(groups))
    written = cells.filter(pl.col("value").is_not_null())["unit"].unique(maintain_order=True).to_list()
    if not any(written) and not any(known):
        return cells["value"], known
    if len(written) > _MAX_UNITS:
        raise OffbeatError(f"Column {column!r} holds text rather than numbers with a unit, such as {written[1]!r}.")
    targets, target_of, factors = list(known), {}, {}
    for unit in written:
        if all(units.factor(unit, target) is None for target in targets):
            targets.append(unit)
        target_of[unit], factors[unit] = next((to, size) for to in targets if (size := units.factor(unit, to)))
    used = cells.filter(pl.col("value") != 0).select("series", pl.col("unit").replace(target_of)).unique()
    for _, found in used.group_by("series").agg("unit").filter(pl.col("unit").list.len() > 1).iter_rows():
        _refuse_mixture(found, column)
    if groups is None:
        _refuse_mixture([target for target in targets if target], column)
    if converted := [f"{unit or 'no unit'} to {to or 'no unit'}" for unit, to in target_of.items() if unit != to]:
        notes.append(f"Converted {', '.join(converted)} in {column!r}.")
    elif tuple(targets) != known:
        notes.append(f"Read {column!r} in {', '.join(filter(None, targets))}.")
    return cells["value"] * cells["unit"].replace_strict(factors, default=1.0, return_dtype=pl.Float64), tuple(targets)


def _refuse_mixture(found: list[str], column: str) -> None:
    """Beside bare numbers, "m" may be metres, minutes or thousandths, so that is a mixture too."""
    mixed = sorted(found if "m" in found else filter(None, found))
    if len(mixed) > 1:
        raise OffbeatError(f"Column {column!r} mixes the units {mixed[0]!r} and {mixed[1]!r}; convert them to one.")
