"""What the investigator's model is shown, and what it may reply."""

from collections.abc import Mapping, Sequence

from mas.agents.investigator.evidence import Evidence, Failure, Origin
from mas.agents.prompting.prose import show_finding
from mas.agents.prompting.sections import Section, brief_sections, bullets, one_line
from mas.agents.prompting.structured_reply import Reply
from mas.messages.findings import Brief
from mas.tools.model import ModelTraits

MOST_QUESTIONS = 8
_AIM = """You investigate the goal under "Question" for a reader who must act on it. Code has searched the \
data for patterns, and its results are shown. It is blind to the meaning of columns and to the rules."""
ASKING = f"""{_AIM} Decide what else must be known: the goal's own quantity by each likely dimension and \
over time, each rival explanation, who or what lies inside a segment that stands out, and whether it is only \
a matter of volume or mix. Colleagues answer your questions in parallel, each seeing only the data and that \
one question. Ask nothing that a result below shows already."""
WRITING = f"""{_AIM} Write the findings from the results below. Each makes one claim that its own table \
shows, and says who or what, in which direction, how much and when. Report every separate explanation, and \
not only the largest. That something which the reader would expect is absent, even or steady is a finding \
too. Write in the language of the goal, and call rows what they are, such as orders or incidents."""
_TITLES: dict[Origin, tuple[str, int, int]] = {
    "found": ("Patterns that code found, beyond chance", 2, 320),
    "answer": ("Answers to your questions", 1, 900),
    "background": ("How the rows are spread", 5, 120),
    "absent": ("Where code found nothing", 4, 150),
}
"""With each one's rank, and the tokens for one table."""


class Comparison(Reply):
    table: str
    metric: str
    """a sum, count, mean or ratio in SQL, such as sum(amount)"""
    before: str
    """an SQL condition for the rows of the first period or group"""
    after: str
    """and of the second"""
    names: tuple[str, str, str]
    """plain words for the metric, the first and the second"""


class Questions(Reply):
    questions: tuple[str, ...] = ()
    """up to 8; none if the results suffice. Each stands alone, names its tables, filters and periods, and \
asks for one small sorted table: say which columns, with the number of rows behind each mean or share, and \
any difference or ratio that you will want to quote"""
    comparisons: tuple[Comparison, ...] = ()
    """up to 3 changes for code to split into the segments that drove them; usually none"""


class Claim(Reply):
    source: str
    """the id of the one result that shows it, such as L2 or Q1"""
    title: str
    """the claim as a short headline, with no figure and no reference"""
    text: str
    """one to three sentences, whose references are to that result"""
    x: str = ""
    """the column along its chart's axis"""
    y: tuple[str, ...] = ()
    """the columns of amounts to draw"""


class Note(Reply):
    source: str
    title: str
    """what was looked at, in a few words"""
    text: str
    """one sentence"""


class WriteUp(Reply):
    findings: tuple[Claim, ...]
    """up to 10, the one that best answers the goal first"""
    nothing: tuple[Note, ...] = ()
    """other results that bear on the goal and showed nothing"""
    leave_out: tuple[str, ...] = ()
    """ids of code's patterns that repeat a finding, break a rule, follow from how the data is built or are \
beside the goal. Any other is reported in code's words"""


def sections(
    brief: Brief, evidence: Mapping[str, Evidence], failures: Sequence[Failure], model: ModelTraits
) -> list[Section]:
    *context, question = brief_sections(brief, reading=False)
    results = [
        Section(
            title,
            "\n\n".join(
                f"{show_finding(each.draft, each.rows, model.scaled(tokens))}\n{each.doubt}".rstrip()
                for each in evidence.values()
                if each.origin == origin
            ),
            rank,
        )
        for origin, (title, rank, tokens) in _TITLES.items()
    ]
    unanswered = bullets(one_line(f"[{f.id}] {f.asked} No answer: {f.cause}") for f in failures)
    return [*context, *results, Section("Unanswered", unanswered, 3), question]
