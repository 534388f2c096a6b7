"""QA's measures, their limits, and the verdict on each."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from mrviewer.core.errors import InputError
from mrviewer.core.result import number_text
from mrviewer.core.table import Cell, Table, folded

# "epi" is a phantom scanned by echo-planar imaging or as a time series, where ghosts are stronger.
Kind = Literal["phantom", "epi", "head"]
KINDS: tuple[Kind, ...] = ("phantom", "epi", "head")
PASS, WARN, FAIL, UNMEASURED = "pass", "warn", "fail", "not measurable"
_NONE = math.nan


class Limits(NamedTuple):
    """NaN is no limit."""

    fail_below: float = _NONE
    warn_below: float = _NONE
    warn_above: float = _NONE
    fail_above: float = _NONE

    @property
    def text(self) -> str:
        def ends(word: str, low: float, high: float) -> str:
            both = (f"{sign} {end:g}" for sign, end in (("<", low), (">", high)) if not math.isnan(end))
            said = f"±{high:g}" if low == -high else " or ".join(both)
            return said and f"{word} {said}"

        parts = ends(WARN, self.warn_below, self.warn_above), ends(FAIL, self.fail_below, self.fail_above)
        return ", ".join(filter(None, parts))


_OPEN = Limits()


def _within(warn: float, fail: float = _NONE) -> Limits:
    return Limits(-fail, -warn, warn, fail)


def _under(warn: float, fail: float = _NONE) -> Limits:
    return Limits(warn_above=warn, fail_above=fail)


@dataclass(frozen=True)
class Quantity:
    """With its default limits for a phantom, and for the other kinds where they differ."""

    label: str
    unit: str = ""
    phantom: Limits = _OPEN
    head: Limits | None = None
    epi: Limits | None = None

    @property
    def heading(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label


QUANTITIES = {
    "snr": Quantity("SNR", "", Limits(warn_below=10), Limits(warn_below=5)),
    "uniformity": Quantity("Uniformity", "%", Limits(warn_below=75), _OPEN, _OPEN),
    "ghosting": Quantity("Ghosting", "%", _under(2, 2.5), _under(8), _under(5, 10)),
    "cnr": Quantity("Grey-white CNR"),
    "cjv": Quantity("Grey-white CJV"),
    "drift": Quantity("Drift", "%", _under(1, 2), _under(3)),
    "fluctuation": Quantity("Fluctuation", "%", _under(0.2, 0.4), _under(1)),
    "spikes": Quantity("Spikes", "frames", Limits(fail_above=0), _under(0)),
    "sfnr": Quantity("SFNR"),
    "gain_change": Quantity("Gain change", "%", _within(3, 5), _within(5, 7.5)),
    "noise_change": Quantity("Noise change", "%", _within(10, 15), _within(15, 20)),
    "ghosting_change": Quantity("Ghosting change", "points", _within(1, 1.5), _within(1.5, 2)),
    "local_change": Quantity("Local change", "%", _within(3, 4.5), _within(7, 10)),
    "motion": Quantity("Motion", "mm", _under(3), _under(10)),
    "rotation": Quantity("Rotation", "degrees"),
    "protocol_changes": Quantity("Protocol changes", "", _under(0)),
    "scattergram_slope": Quantity("Scattergram slope"),
    "scattergram_width": Quantity("Scattergram width", "%"),
    "signal_vs_baseline": Quantity("Signal vs baseline", "%", _within(5, 7.5)),
    "snr_vs_baseline": Quantity("SNR vs baseline", "%", Limits(-15, -10, 15)),
    "uniformity_vs_baseline": Quantity("Uniformity vs baseline", "points", Limits(-5, -3, 5)),
    "ghosting_vs_baseline": Quantity("Ghosting vs baseline", "points", _under(1.5, 2)),
    "shading_vs_baseline": Quantity("Shading vs baseline", "%", _within(3, 5)),
    "protocol_vs_baseline": Quantity("Protocol vs baseline", "", _under(0)),
    "signal": Quantity("Signal"),
    "snr_difference": Quantity("SNR by difference"),
    "snr_air": Quantity("SNR from air"),
    "snr_image": Quantity("SNR from fine detail"),
    "ghosting_acr": Quantity("Ghosting, ACR ratio", "%"),
}
SNR_METHODS = ("snr_difference", "snr_air", "snr_image")  # The best first.
SiteLimits = dict[tuple[str, str], Limits]  # By measure and kind.


def site_limits(table: Table | None) -> SiteLimits:
    """The defaults, with a table's rows in their place. A row with no subject is for every kind."""
    limits: SiteLimits = {
        (key, kind): getattr(quantity, kind) or quantity.phantom
        for kind in KINDS
        for key, quantity in QUANTITIES.items()
    }
    if table is None:
        return limits
    _require_known_columns(table)
    keys = {folded(name): key for key, quantity in QUANTITIES.items() for name in (key, quantity.label)}
    names, blank = table.texts("measure"), [""] * len(table.rows)
    subjects = blank if table.find("subject") is None else table.texts("subject", required=False)
    given: SiteLimits = {}
    for row, (name, subject) in enumerate(zip(names, map(folded, subjects), strict=True)):
        if (key := keys.get(folded(name))) is None:
            raise InputError(f"{table.place(row)}: {name} is not one of: {', '.join(QUANTITIES)}.")
        if subject not in ("", *KINDS):
            raise InputError(f"{table.place(row)}: the subject must be {', '.join(KINDS)} or empty.")
        if (key, subject) in given:
            raise InputError(f"{table.place(row)}: {name} has limits in an earlier row too.")
        given[key, subject] = _row_limits(table, row)
    return {
        (key, kind): given.get((key, kind)) or given.get((key, ""), old)
        for (key, kind), old in limits.items()
    }


def _require_known_columns(table: Table) -> None:
    """A misspelt column would quietly lift its limits."""
    wanted = ", ".join(Limits._fields)
    for column in table.columns:
        is_like_a_limit = folded(column).startswith((WARN, FAIL)) or folded(column).endswith(
            ("below", "above")
        )
        if is_like_a_limit and folded(column) not in map(folded, Limits._fields):
            raise InputError(f"{table.origin}: the column {column} is not one of: {wanted}.")
    if all(table.find(column) is None for column in Limits._fields):
        raise InputError(f"{table.origin}: limits need the column measure, and one or more of: {wanted}.")


def _row_limits(table: Table, row: int) -> Limits:
    limits = Limits(
        *(
            _NONE if table.find(end) is None else table.number(end, row, required=False)
            for end in Limits._fields
        )
    )
    ends = [end for end in limits if not math.isnan(end)]
    if ends != sorted(ends):
        raise InputError(
            f"{table.place(row)}: the limits must rise in this order: {', '.join(Limits._fields)}."
        )
    return limits


def limits_table(limits: SiteLimits) -> Table:
    rows: list[tuple[Cell, ...]] = [(*key, *map(float, ends)) for key, ends in limits.items()]
    return Table(("measure", "subject", *Limits._fields), tuple(rows), name="Limits")


@dataclass(frozen=True)
class Reading:
    """`how` says how the value was found or, if it is NaN, why it could not be.

    `error` is the standard error of a change. One that may be chance is never held against the scanner.
    """

    value: float
    how: str = ""
    error: float = 0.0


def unmeasured(reason: str, *keys: str) -> dict[str, Reading]:
    return dict.fromkeys(keys, Reading(math.nan, reason))


def _verdict(reading: Reading, limits: Limits) -> tuple[str, str]:
    value = reading.value
    if not math.isfinite(value):
        return UNMEASURED, ""
    for status, low, high in ((FAIL, *limits[::3]), (WARN, *limits[1:3])):
        if value < low or value > high:
            if abs(value) < 2 * reading.error:
                return PASS, f"It is within what noise allows (standard error {reading.error:.2g})."
            side, end = ("Below", low) if value < low else ("Above", high)
            return status, f"{side} the limit of {number_text(end)}."
    return PASS, "" if limits.text else "No limit is set."


def judge(readings: dict[str, Reading], limits: SiteLimits, kind: Kind) -> Table:
    """The table `qa`."""
    rows = []
    for key, quantity in QUANTITIES.items():
        if (reading := readings.get(key)) is not None:
            status, why = _verdict(reading, limits[key, kind])
            value = math.nan if status == UNMEASURED else float(reading.value)
            ends = ("" if math.isnan(end) else float(end) for end in limits[key, kind])
            rows.append((key, value, quantity.unit, status, *ends, f"{why} {reading.how}".strip()))
    return Table(("measure", "value", "unit", "status", *Limits._fields, "reason"), tuple(rows), name="QA")


@dataclass(frozen=True)
class Verdict:
    key: str
    value: float
    status: str
    limits: Limits
    reason: str

    @property
    def quantity(self) -> Quantity:
        return QUANTITIES[self.key]

    @property
    def is_only_informative(self) -> bool:
        """It passed only because it has no limit."""
        return self.status == PASS and not self.limits.text


def verdicts(table: Table) -> list[Verdict]:
    """The rows of a table `qa`."""
    columns = (table.texts(name, required=False) for name in ("measure", "status", "reason"))
    return [
        Verdict(key, table.number("value", row, required=False), status, _row_limits(table, row), reason)
        for row, (key, status, reason) in enumerate(zip(*columns, strict=True))
    ]


def overall(found: list[Verdict]) -> tuple[str, str]:
    """The worst status, and a sentence that names what was outside its limits."""
    named = {
        status: ", ".join(each.quantity.label for each in found if each.status == status)
        for status in (FAIL, WARN)
    }
    said = " ".join(f"{status.capitalize()}: {names}." for status, names in named.items() if names)
    if said:
        return FAIL if named[FAIL] else WARN, said
    if not any(each.status == PASS and each.limits.text for each in found):
        return UNMEASURED, "Nothing that has a limit could be measured."
    if missed := [each.quantity.label for each in found if each.status == UNMEASURED and each.limits.text]:
        return PASS, f"Pass, but not measurable: {', '.join(missed)}."
    return PASS, "Pass: every measure is within its limits."
