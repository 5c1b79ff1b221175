"""What a page says. All of it is plain text."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Status = Literal["good", "doubtful", "bad"]


def status(*, is_bad: bool, is_doubtful: bool) -> Status:
    return "bad" if is_bad else "doubtful" if is_doubtful else "good"


class Table(NamedTuple):
    """The first row is the header, and the first cell of each other row names it."""

    caption: str
    rows: Sequence[Sequence[str]]


class Summary(NamedTuple):
    """What a notebook shows, and a report begins with."""

    status: Status
    verdict: str
    remarks: Sequence[str]
    tables: Sequence[Table]
    notes: Sequence[str]


class Picture(NamedTuple):
    heading: str
    caption: str
    png: bytes
    width: int  # in CSS pixels


class Report(NamedTuple):
    """``recipe`` has a heading and a text for each thing that it takes to repeat the fit."""

    title: str
    summary: Summary
    pictures: Sequence[Picture]
    appendix: Sequence[Table]
    recipe: Sequence[tuple[str, str]]
    latex: str
