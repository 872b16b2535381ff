"""What drove the change between two periods, as a lead."""

from mas.analysis.drivers import find_drivers, label
from mas.analysis.periods import Pair
from mas.analysis.scope import Test, reference
from mas.analysis.source import Source
from mas.analysis.variables import Measure
from mas.analysis.wording import lead_of
from mas.messages.analysis import Lead
from mas.messages.figures import escaped


def named_change(source: Source, metric: str, periods: tuple[str, str], names: tuple[str, str, str]) -> Lead:
    """`names` are words for the metric and the two periods. Raises QueryError."""
    return lead_of(change(source, Pair(names[1:], periods, named=True), names[0], metric), source.table)


def change(source: Source, pair: Pair, name: str, metric: str, measure: Measure | None = None) -> Test:
    found = find_drivers(source, metric, *pair.conditions)
    drivers = found.drivers
    verb = "rose" if found.change > 0 else "fell" if found.change else "went"
    opening = escaped(f"from {pair.names[0]} to {pair.names[1]}, the {name} {verb} ")
    opening += _course(measure, 1)
    sentences = [f"{opening} ({{relative_change:%}})." if found.before else f"{opening}."]
    for row, driver in enumerate(drivers, 2):
        if driver.mix is not None and abs(driver.mix) > abs(driver.rate or 0):
            moved = f"went from {{weight_before@{row}:%}} to {{weight_after@{row}:%}} of the mix"
        else:
            moved = f"went {_course(measure, row)}"
        part = f"accounts for {{share_of_change@{row}:%}} of the change"
        if (driver.share or 0) <= 0:
            part = "pulls against the change" if driver.share else "is made up for elsewhere"
        apart = (
            f", apart from {escaped(' and from '.join(map(label, driver.outside)))},"
            if driver.outside
            else ""
        )
        sentences.append(f"The segment {{segment@{row}}}{apart} {moved}, which {part}.")
    if drivers:
        rest = len(drivers) + 2
        sentences.append(f"Everything else went {_course(measure, rest)}.")
    certain = [driver for driver in drivers if driver.significant]
    caveats = [*pair.caveats, *found.caveats]
    if len(certain) < len(drivers):
        caveats.append("With so few rows, the segment could stand out by chance.")
    even = f"{sentences[0]} No segment moved otherwise than the rest by more than chance would."
    size = sum(abs(driver.contribution) for driver in certain) or abs(found.change)
    return Test(
        kind="drivers",
        about=(measure.name if measure else "rows", "change"),
        subject=f"{name} {verb} {[driver.segment for driver in drivers]}",
        title=f"what drove the {name} from {pair.names[0]} to {pair.names[1]}",
        claim=f"the {name} {verb} from {pair.names[0]} to {pair.names[1]}",
        found=" ".join(sentences) if drivers else even,
        absent=even,
        sql=found.sql,
        x="segment",
        y=("contribution",),
        effect=min(1, 4 * size / (abs(found.before) or 1)),
        # What the goal asks about is reported whatever chance could do. The search allows for its own tries.
        chance=0 if certain or pair.named else 1,
        caveats=tuple(caveats),
    )


def _course(measure: Measure | None, row: int) -> str:
    return f"from {reference('before', measure, row)} to {reference('after', measure, row)}"
