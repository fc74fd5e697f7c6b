"""Keeping each corrected mask with its own scan, when scans are renamed, swapped or added."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from secrets import token_hex

from priorseg.cohort.ledger import Ledger, Record, mask_digest
from priorseg.cohort.migration import first_made, is_first_format
from priorseg.cohort.recipe import Recipe
from priorseg.cohort.tasks import Task
from priorseg.errors import InputError


def reunite(tasks: Sequence[Task], settled: Collection[str], recipe: Recipe) -> None:
    """Give each edited mask the name that its case now has, among ``tasks``. ``settled`` cases stay."""
    ledger, named = recipe.ledger, {task.case: task for task in tasks}
    edited = _edited(ledger, {*ledger.cases, *named} - {*settled})

    @cache
    def source(case: str) -> str:
        with suppress(InputError):  # the case's own row will say so
            return named[case].source(named[case].checksums())
        return ""

    if first := [case for case, record in edited.items() if is_first_format(record)]:
        sources = {}
        for task in tasks:
            with suppress(InputError):
                sources[first_made(task, recipe)] = task.case
        for case in (each for each in first if edited[each].made in sources):
            edited[case] = replace(edited[case], source=source(sources[edited[case].made]))
            ledger.write(case, edited[case])
    strays = {
        case: record.source
        for case, record in edited.items()
        if record.source and (case not in named or record.source != source(case))
    }
    # A copy of a scan that has a result of its own already is no new home.
    newcomers = {source(case): case for case in named if strays and ledger.read(case).source != source(case)}
    homes = {case: newcomers.pop(own) for case, own in strays.items() if own in newcomers}
    while blocked := [case for case, home in homes.items() if home in edited and home not in homes]:
        homes = {case: home for case, home in homes.items() if case not in blocked}
    # By way of a free name, since two masks may change places.
    parked = {case: f"moving_{token_hex(6)}" for case in homes}
    for case, name in parked.items():
        ledger.move(case, name)
    for case, name in parked.items():
        ledger.move(name, homes[case])


def _edited(ledger: Ledger, cases: set[str]) -> dict[str, Record]:
    found = {}
    for case in sorted(cases):
        record = ledger.read(case)
        try:
            if record.is_edit(mask_digest(ledger.mask(case))):
                found[case] = record
        except InputError:  # a mask that cannot be read stays where it is
            found[case] = Record()
    return found
