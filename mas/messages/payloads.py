"""The team's whole vocabulary. A payload holds only what its receivers may see."""

from typing import Literal

from mas.messages.base import Cells, Role, Value
from mas.messages.caveats import Caveat, RivalReading
from mas.messages.charts import Chart
from mas.messages.corrections import Correction
from mas.messages.data import Join, Notice, Probe, Result, Table
from mas.messages.documents import Document, Gap, Transcript
from mas.messages.findings import (
    Brief,
    Disagreement,
    Exchange,
    FieldNote,
    Grounds,
    Opinion,
    Passage,
    Plan,
    QuestionKind,
    Reading,
    Stop,
)
from mas.messages.layouts import Recipe
from mas.messages.reports import Challenge, Report, ReportFinding, Rewording
from mas.messages.reruns import Changes
from mas.messages.verdicts import (
    Candidate,
    CheckReport,
    Confidence,
    Decision,
    Objection,
    Scrutiny,
    Status,
    Synthesis,
)


class Payload(Value):
    """A message's type is the name of its payload's class."""


class Verdict(Payload):
    """A message by which the coordinator decides."""

    decision: Decision


# Understanding


class Question(Payload):
    text: str
    interactive: bool = False
    """Someone is there to be asked back."""
    earlier: tuple[Exchange, ...] = ()
    investigate: bool = False
    """It is a goal, and a report is wanted."""
    saved: str = ""
    """The blob of a saved answer, which is to be computed again in place of a new one."""


class Explore(Payload):
    question: Question


class Inventory(Payload):
    documents: int
    pictures: bool


class Activation(Verdict):
    specialists: tuple[Role, ...]


class QuestionSlice(Payload):
    question: str
    outline: tuple[str, ...]
    """Names of tables and columns."""
    first: bool = False
    """The other specialists wait for the question in its resolved form."""
    earlier: tuple[Exchange, ...] = ()


class Rewritten(Payload):
    question: str
    kind: QuestionKind


class ExplanationRequest(Payload):
    """The person asks how the last answer was reached, and for no new data."""


class SchemaSlice(Payload):
    question: str
    tables: tuple[Table, ...]
    joins: tuple[Join, ...]
    field_notes: tuple[FieldNote, ...]
    join_notes: tuple[str, ...]
    mentioned: tuple[str, ...]
    """Names of tables and columns that occur in the rules nearest to the question."""
    kind: QuestionKind = "general"
    added: tuple[str, ...] = ()
    """Tables that were made for this question."""


class DomainSlice(Payload):
    question: str
    passages: tuple[Passage, ...]
    corrections: tuple[Correction, ...] = ()


class Roster(Payload):
    question: str
    specialists: tuple[Role, ...]
    notices: Cells[tuple[Notice, ...]]
    unread: tuple[str, ...]
    sources: dict[str, str]
    """Each table's file."""
    dialect: str
    interactive: bool
    pictures: bool
    previous: Exchange | None = None
    """The last turn of the conversation that had an answer."""
    investigate: bool = False


class Resolution(Payload):
    reading: Reading
    opinion: Opinion


class SchemaAnalysis(Payload):
    grounds: Grounds
    remarks: Cells[tuple[str, ...]] = ()
    missing: str = ""
    """What the question needs that no table holds."""
    hopeless: bool = False
    """No table bears on the question at all."""
    opinion: Opinion


class DomainAnalysis(Payload):
    rules: tuple[Passage, ...]
    left_out: int
    corrections: tuple[Correction, ...] = ()
    departure: str = ""
    """How a rule departs from the everyday meaning of the question's words."""
    opinion: Opinion


class Briefing(Payload):
    brief: Brief
    refusal: str = ""
    """Why an attempt without a plan was refused, if one was."""


class Understanding(Payload):
    question: str
    filters: tuple[str, ...]
    assumption: str
    """How an ambiguous question was read."""
    stop: Stop | None
    findings: tuple[str, ...]
    """Their ids."""
    opinions: tuple[Opinion, ...]
    disagreements: tuple[Disagreement, ...]
    corrections: tuple[Correction, ...] = ()
    """Those that the domain analyst chose, for the answer to cite."""
    open: bool = False
    """No one table can answer it."""


# Documents and images


class DocumentSlice(Payload):
    question: str
    documents: tuple[Document, ...]
    tables: tuple[str, ...]
    """Names only."""
    rules: tuple[str, ...]
    hints: dict[str, tuple[str, ...]]
    """For each document, the documentation and the columns of a table by its name."""


class DocumentAnalysis(Payload):
    passages: Cells[tuple[str, ...]]
    remarks: tuple[str, ...]
    files: tuple[str, ...]
    gaps: tuple[Gap, ...]
    opinion: Opinion


class PassageLookup(Payload):
    words: str


class ExtractRequest(Payload):
    file: str


class Showing(Value):
    document: Document
    pictures: tuple[str, ...]


class TranscriptRequest(Payload):
    sources: tuple[str, ...]
    """What the document analyst will read once it has the reply."""
    files: tuple[Showing, ...]


class Transcripts(Payload):
    sources: tuple[str, ...]
    transcripts: tuple[Transcript, ...]


class ImageRequest(Payload):
    sql: str
    look_for: str


class TablesAdded(Payload):
    names: tuple[str, ...]
    remarks: Cells[tuple[str, ...]] = ()
    gaps: tuple[Gap, ...] = ()


class LayoutRequest(Payload):
    pages: tuple[Recipe, ...]
    """Those that bear on the question and about which code is unsure, as it read them."""


class LayoutsSettled(Payload):
    recipes: tuple[Recipe, ...]


class SchemaUpdate(Payload):
    data: SchemaSlice
    added: TablesAdded


# Planning


class PlanProposal(Payload):
    brief: Brief
    plan: Plan


class PlanReport(Payload):
    cites: tuple[str, ...]
    support: float
    """The share of candidate plans that voted for this one."""
    opinion: Opinion


class PlanReview(Payload):
    objections: tuple[Objection, ...]


class PlanVerdict(Payload):
    report: CheckReport
    opinion: Opinion


class PlanRequest(Verdict):
    """Solving without a plan went wrong."""


class Replan(Verdict):
    by_code: bool = False


class Proceed(Verdict):
    attempt: int
    unaided: bool = False


class Shortcut(Proceed):
    """Solve without a plan."""


# Solving


class Assignment(Payload):
    brief: Brief
    plan: Plan | None
    attempt: int
    unaided: bool = False
    """It is shown neither the plan nor the analysts' views, so that its agreement means something."""
    cautions: tuple[Objection, ...] = ()


class TableLookup(Payload):
    words: str


class RuleLookup(Payload):
    words: str


class LookupReply(Payload):
    text: Cells[str]
    gaps: tuple[Gap, ...] = ()
    tables: tuple[str, ...] = ()
    """Those that were added."""


class Submission(Payload):
    brief: Brief
    plan: Plan | None
    result: Result
    claimed_confidence: float
    probes: tuple[Probe, ...] = ()
    readings: tuple[RivalReading, ...] = ()
    assumptions: tuple[str, ...] = ()
    """They are part of the answer, unlike the solver's reasoning. So are the rows that it dropped."""
    defects: tuple[str, ...] = ()
    """Those in the data for which an earlier result was sent back."""


class AttemptReport(Payload):
    candidate: Candidate | None
    cause: str = ""
    """Why the attempt stopped short, if it did."""
    gaps: tuple[Gap, ...] = ()
    """Missing evidence on which the candidate may depend."""
    opinion: Opinion
    caveats: tuple[Caveat, ...] = ()
    """What the solver assumed, and the rows that it dropped or mended."""
    reply: str = ""
    """Its answer to the objections for which the last candidate was sent back."""


class Review(Payload):
    objections: tuple[Objection, ...]
    opinion: Opinion
    caveats: tuple[Caveat, ...] = ()
    scrutiny: Scrutiny = "code"


class Verification(Payload):
    report: CheckReport
    opinions: tuple[Opinion, ...]
    caveats: tuple[Caveat, ...] = ()
    scrutiny: Scrutiny = "code"


class Retry(Verdict):
    barriers: tuple[str, ...]


# Investigating


class Investigate(Verdict):
    """The question is open, and gets a report."""


class Inquiry(Payload):
    brief: Brief


class FindingsProposal(Payload):
    brief: Brief
    findings: tuple[ReportFinding, ...]


class FindingsReport(Payload):
    report: Report
    shortfall: str = ""
    """Why it is less than was intended, if it is."""


class FindingsReview(Payload):
    """Each part is by the finding's id."""

    challenges: dict[str, tuple[Challenge, ...]] = {}  # noqa: RUF012 - pydantic copies it
    rewordings: dict[str, Rewording] = {}  # noqa: RUF012
    caveats: dict[str, tuple[Caveat, ...]] = {}  # noqa: RUF012
    shortfall: str = ""


# Rerunning


class RerunRequest(Payload):
    saved: str


class DataReviewRequest(Payload):
    results: tuple[Candidate, ...]


class DataReview(Payload):
    caveats: tuple[tuple[Caveat, ...], ...]
    """For each result."""


class ChangeNotice(Payload):
    changes: Changes


class RerunResult(Payload):
    question: str
    parent: str
    candidate: Candidate | None
    report: Report | None
    chart: Cells[Chart | None]
    sound: bool
    """It was approved, and the new data has added no doubt."""
    doubts: tuple[str, ...]
    caveats: tuple[Caveat, ...]
    filters: tuple[str, ...]
    assumption: str
    confidence: Confidence | None
    """The team's, when it first answered."""


# Ending


class Fault(Payload):
    cause: str


class Provisional(Payload):
    """The best candidate so far, which is written if the task is interrupted."""

    candidate: Candidate


class Attachment(Value):
    """A further table or chart of an answer. Nobody votes on it."""

    kind: Literal["table", "chart"]
    title: str
    blob: str
    """Kept by an effect of this task or of one of its children."""


class Final(Verdict):
    question: str
    status: Status
    candidate: Candidate | None = None
    """The released answer."""
    doubts: tuple[str, ...] = ()
    caveats: tuple[Caveat, ...] = ()
    """The most important first, without their figures."""
    attachments: tuple[Attachment, ...] = ()
    report: CheckReport | None = None
    confidence: Confidence | None = None
    synthesis: Synthesis | None = None
    filters: tuple[str, ...] = ()
    assumption: str = ""
    stop: Stop | None = None
    interactive: bool = False
    investigation: Report | None = None
    """What is released in place of a candidate, for an open question."""
    chart_request: str = ""
    """The person's own words, if they ask for a chart."""
    saved_chart: Cells[Chart | None] = None
    """Or else the chart that a rerun's answer had."""
    explains: Exchange | None = None
    """The earlier answer that is to be explained in words, in place of a new one."""


class Summary(Payload):
    text: Cells[str]
    caveats: Cells[tuple[Caveat, ...]] = ()
    """Those of the verdict, with their figures filled in."""
    report: Report | None = None
    """That of the verdict, with its opening."""
    chart: Cells[Chart | None] = None


_KINDS: list[type[Payload]] = [*Payload.__subclasses__(), *Verdict.__subclasses__(), Shortcut]
PAYLOADS = {kind.__name__: kind for kind in _KINDS if kind is not Verdict}
