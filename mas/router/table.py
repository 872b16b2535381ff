"""One table: who may send each type of message, who receives it, and why."""

from collections.abc import Collection
from typing import NamedTuple

from mas.messages import payloads as p
from mas.messages.base import REVIEWERS, ROLES, Party


class RoutingError(Exception):
    """A type with no route, or one that its sender may not send."""


class Route(NamedTuple):
    senders: tuple[Party, ...]
    receivers: dict[Party, str]
    """Each with the reason."""


_TABLE: dict[type[p.Payload], Route] = {
    p.Question: Route(("user",), {"coordinator": "every task starts with the coordinator"}),
    p.Explore: Route(("coordinator",), {"explorer": "the context must be loaded first"}),
    p.Inventory: Route(("explorer",), {"coordinator": "the coordinator chooses the specialists"}),
    p.Activation: Route(("coordinator",), {"explorer": "the explorer cuts each specialist's slice"}),
    p.QuestionSlice: Route(("explorer",), {"resolver": "the question must be restated"}),
    p.SchemaSlice: Route(("explorer",), {"schema": "tables, joins and values must be chosen"}),
    p.DomainSlice: Route(("explorer",), {"domain": "the rules that apply must be chosen"}),
    p.Rewritten: Route(("resolver",), {"explorer": "the slices are cut for the question as resolved"}),
    p.LayoutRequest: Route(("explorer",), {"steward": "code is unsure how a file is laid out"}),
    p.LayoutsSettled: Route(("steward",), {"explorer": "the slices are cut from the files as settled"}),
    p.ExplanationRequest: Route(("resolver",), {"coordinator": "an explanation needs no new query"}),
    p.DocumentSlice: Route(("explorer",), {"document": "documents may hold tables and rules"}),
    p.TranscriptRequest: Route(("document",), {"vision": "scans, images and video must be read"}),
    p.Transcripts: Route(("vision",), {"document": "the document analyst asked"}),
    p.TablesAdded: Route(("document", "vision"), {"explorer": "new tables must be profiled"}),
    p.SchemaUpdate: Route(("explorer",), {"schema": "the schema analyst looks at a new table"}),
    p.DocumentAnalysis: Route(("document",), {"synthesizer": "analyses are merged into one brief"}),
    p.Roster: Route(("explorer",), {"synthesizer": "the synthesizer must know whom to wait for"}),
    p.Resolution: Route(("resolver",), {"synthesizer": "analyses are merged into one brief"}),
    p.SchemaAnalysis: Route(("schema",), {"synthesizer": "analyses are merged into one brief"}),
    p.DomainAnalysis: Route(("domain",), {"synthesizer": "analyses are merged into one brief"}),
    p.Briefing: Route(("synthesizer",), {"planner": "a plan must rest on the brief"}),
    p.Understanding: Route(
        ("synthesizer",), {"coordinator": "the coordinator weighs the specialists' views"}
    ),
    p.PlanProposal: Route(("planner",), {"plan_critic": "a plan is reviewed before it is run"}),
    p.PlanReport: Route(("planner",), {"coordinator": "the coordinator checks a plan's citations"}),
    p.PlanReview: Route(("plan_critic",), {"planner": "the planner needs the evidence to revise"}),
    p.PlanVerdict: Route(("plan_critic",), {"coordinator": "the coordinator decides whether to replan"}),
    p.PlanRequest: Route(("coordinator",), {"synthesizer": "the planner must be given the brief"}),
    p.Replan: Route(("coordinator",), {"planner": "the coordinator refused the plan"}),
    p.Proceed: Route(("coordinator",), {"planner": "the planner hands over the accepted plan"}),
    p.Shortcut: Route(("coordinator",), {"synthesizer": "with no plan, the brief is handed over as it is"}),
    p.Assignment: Route(("planner", "synthesizer"), {"executor": "an attempt starts"}),
    p.TableLookup: Route(("executor",), {"schema": "the schema analyst knows every table"}),
    p.RuleLookup: Route(("executor",), {"domain": "the domain analyst knows every rule"}),
    p.PassageLookup: Route(("executor",), {"document": "the document analyst knows every passage"}),
    p.ExtractRequest: Route(("executor",), {"document": "a document must become a table"}),
    p.ImageRequest: Route(("executor",), {"vision": "only the vision analyst looks at images"}),
    p.LookupReply: Route(("schema", "domain", "document"), {"executor": "the executor asked"}),
    p.Submission: Route(
        ("executor",),
        {
            "result_critic": "a result is judged without its author's reasoning",
            "auditor": "a query is checked against the data",
            "steward": "the rows that a result rests on are checked for defects",
            "hypothesis": "other readings of the question are tested",
            "verifier": "a result must pass the checks",
        },
    ),
    p.AttemptReport: Route(("executor",), {"coordinator": "the coordinator keeps the best candidate"}),
    p.Review: Route(
        REVIEWERS,
        {"verifier": "reviews feed the checks", "executor": "the executor needs the evidence for a retry"},
    ),
    p.Verification: Route(("verifier",), {"coordinator": "the coordinator gives the final verdict"}),
    p.Retry: Route(("coordinator",), {"executor": "the coordinator refused the result"}),
    p.Investigate: Route(("coordinator",), {"synthesizer": "the investigator must be given the brief"}),
    p.Inquiry: Route(("synthesizer",), {"investigator": "an open question is split into closed ones"}),
    p.FindingsProposal: Route(
        ("investigator",),
        {
            "result_critic": "a critic tries to break each finding",
            "steward": "the rows under the first findings are checked for defects",
        },
    ),
    p.FindingsReport: Route(("investigator",), {"coordinator": "the coordinator decides what is released"}),
    p.FindingsReview: Route(
        ("result_critic", "steward"), {"coordinator": "a broken finding is not released"}
    ),
    p.RerunRequest: Route(("coordinator",), {"rerunner": "a saved answer needs no new attempt"}),
    p.DataReviewRequest: Route(("rerunner",), {"steward": "new data may have new defects"}),
    p.DataReview: Route(("steward",), {"rerunner": "the rerunner asked"}),
    p.ChangeNotice: Route(("rerunner",), {"user": "what has changed is for the user"}),
    p.RerunResult: Route(("rerunner",), {"coordinator": "the coordinator gives the final verdict"}),
    p.Fault: Route(
        ("explorer", "investigator", "rerunner", "bus"), {"coordinator": "only the coordinator ends a task"}
    ),
    p.Provisional: Route(("coordinator",), {"user": "an interrupted task leaves its best candidate"}),
    p.Final: Route(
        ("coordinator", "bus"),
        {"user": "the task is decided", "reporter": "the outcome is summarised"},
    ),
    p.Summary: Route(("reporter",), {"user": "the summary is for the user"}),
}
ROUTES = {kind.__name__: entry for kind, entry in _TABLE.items()}


def route(kind: str, sender: Party, team: Collection[str]) -> dict[Party, str]:
    """The receivers with their reasons. Empty when only absent members would receive it."""
    if kind not in ROUTES:
        raise RoutingError(f"no route for a message of type {kind}")
    senders, receivers = ROUTES[kind]
    # A reviewer that another package adds goes wherever the auditor does.
    added = [role for role in team if role not in ROLES]
    if "auditor" in receivers:
        receivers = receivers | dict.fromkeys(added, "a reviewer that was added to the team")
    if sender not in senders and not (sender in added and "auditor" in senders):
        raise RoutingError(f"the {sender} may not send {kind}")
    return {party: why for party, why in receivers.items() if party == "user" or party in team}
