"""Hand out a catalogue's blocks, and shelve what comes back."""

from contextlib import closing, suppress
from typing import Any, NamedTuple

import numpy as np

from credfit.engine.monitor import CutShort
from credfit.files.shelves import Folder, Shelf
from credfit.fitting.many.block import BlockJob
from credfit.fitting.many.replay import replay
from credfit.fitting.options import Options
from credfit.problem.survey import Survey
from credfit.results.catalogue import Catalogue
from credfit.results.many.plan import Plan
from credfit.results.many.rows import CUT_SHORT, Rows, shelved
from credfit.running.blocks import Blocks, Failure, Job
from credfit.running.watch import SourceWatch
from credfit.running.workers import keep_temporaries_in_memory

_PARTS = 8  # of a block that crashes its worker


class _Piece(NamedTuple):
    block: int
    size: int  # of the whole block
    part: range | None = None  # of its sources, if not all

    @property
    def sources(self) -> range:
        return self.part or range(self.size)

    def split(self) -> list["_Piece"]:
        own = self.sources
        step = -(-len(own) // _PARTS)
        parts = [self._replace(part=own[i : i + step]) for i in range(0, len(own), step)]
        return parts if len(own) > 1 else []


def fit_blocks(
    survey: Survey, plan: Plan, shelf: Shelf, ids: Any, options: Options, executor: Any
) -> Catalogue:
    """Fit the blocks that the shelf lacks."""
    keep_temporaries_in_memory()
    count, spans = len(survey), plan.blocks(len(survey))
    rows, missing = shelved_rows(shelf, plan, count)

    def job_of(piece: _Piece) -> Job[dict[str, Any]]:
        own = survey.take(spans[piece.block].start + np.arange(piece.size))
        return BlockJob(own, plan, piece.block, piece.part).run

    left = int(np.count_nonzero(rows.problems == CUT_SHORT))
    if isinstance(shelf, Folder):
        shelf.check_room(plan.bytes_for(left))
    watch = SourceWatch(options.max_seconds, options.progress, count, count - left)
    blocks = Blocks(job_of, _Piece.split, watch, options.workers, executor)
    run = blocks.run([_Piece(block, spans[block].stop - spans[block].start) for block in missing])
    with suppress(CutShort, KeyboardInterrupt), closing(watch), closing(run):
        for piece, arrays in run:
            if isinstance(arrays, Failure) or piece.part:
                arrays = _merged(shelf, plan, piece, arrays)
            is_whole = not np.char.startswith(arrays["problems"], CUT_SHORT).any()
            (shelf.put if is_whole else shelf.hold)(piece.block, arrays)
            rows.fill(spans[piece.block], arrays)
            watch.finish(len(piece.sources))
    return Catalogue.of(survey, plan, shelf, rows, ids, replay)


def _merged(shelf: Shelf, plan: Plan, piece: _Piece, found: Any) -> dict[str, Any]:
    """What the shelf holds of a block, with what has come of one more part."""
    blank = np.broadcast_to(np.nan, (len(plan.names), piece.size, plan.draws))  # takes no memory
    whole, part = Rows(piece.size, len(plan.names)).arrays() | shelved(blank), piece.sources
    if shelf.get(piece.block, "problems") is not None:
        whole = {name: shelf.get(piece.block, name) for name in whole}
    problems = whole["problems"].astype(object)
    if isinstance(found, Failure):
        problems[part] = found.reason if found.is_crash else f"{CUT_SHORT}: {found.reason}"
    else:
        whole = {name: np.array(array) for name, array in whole.items()}
        for name, array in (whole | {"problems": problems}).items():
            array[part] = found[name][part]
    return whole | {"problems": problems.astype(str)}


def shelved_rows(shelf: Shelf, plan: Plan, count: int) -> tuple[Rows, list[int]]:
    """What the shelf has, and the blocks that it lacks."""
    rows, missing = Rows(count, len(plan.names)), []
    for block, span in enumerate(plan.blocks(count)):
        if shelf.get(block, "figures") is None:
            missing.append(block)
        else:
            names = "statistics", "figures", "problems"
            rows.fill(span, {name: shelf.get(block, name) for name in names})
    return rows, missing
