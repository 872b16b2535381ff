"""One saved query or program against the new catalogue."""

from mas.data.refit import meaning
from mas.data.refit.code import SavedProgram, SavedQuery
from mas.data.refit.successors import Succession
from mas.messages.data import Catalog
from mas.messages.reruns import Fit
from mas.tools.effects import Refit


def refit(saved: Refit, catalog: Catalog) -> Fit:
    code = SavedQuery(saved.code) if saved.language == "sql" else SavedProgram(saved.code)
    read = [table for table in saved.before if table.name in saved.sources]
    used, texts = code.columns(read), code.texts()
    succession = Succession(code, saved.question, saved.before, catalog)
    succession.follow(read)
    mismatches, pairs = list(succession.mismatches), []
    known = {table.digest for table in saved.before}
    for table, column in used:
        if (new := succession.successors.get(table.name)) is None:
            continue
        # A column that not every file had, such as the one that names the file, is judged on the whole.
        in_all = all(meaning.find(column, each) for each in saved.before if each.name in table.members)
        arrivals = [t for t in catalog.tables if in_all and t.name in new.members and t.digest not in known]
        found = list(meaning.departures(column, new, arrivals, texts))
        mismatches += [each for each in found if each.effect == "fails"][:1] or found[:1]
        if now := meaning.find(column, new):
            pairs.append((column, now))
    mismatches += meaning.fixed_period(saved.code, saved.question, pairs)
    return Fit(
        code=code.code,
        columns=tuple((table.name, column.name) for table, column in used),
        mismatches=tuple(dict.fromkeys(mismatches)),
    )
