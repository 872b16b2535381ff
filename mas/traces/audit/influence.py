"""Whether each analyst's work went anywhere."""

from collections import defaultdict

from mas.journal.history import History
from mas.traces.audit.mechanics import memory_links
from mas.traces.audit.verdicts import broken_findings, objections


def consumed(history: History) -> dict[str, str]:
    """For each analyst that has one, a message on which the outcome rests, through turns and memory."""
    sources: defaultdict[str, list[str]] = defaultdict(list)
    for reader, writer in memory_links(history):
        sources[reader].append(writer)
    due = [m.id for m in history.messages.values() if m.receiver == "user" and m.type != "Provisional"]
    reached = set(due)
    while due:
        name = due.pop()
        earlier = {*history.messages[name].all_causes, *sources[name]} & history.messages.keys()
        due += earlier - reached
        reached |= earlier
    return {m.sender: name for name, m in reversed(history.messages.items()) if name in reached}


def changed(history: History) -> dict[str, tuple[str, str]]:
    """The analysts that visibly altered the outcome, each with a message and how."""
    if not history.final:
        return {}
    found = {v.by: (v.messages[0], f"objected, and {v.then}") for v in objections(history) if v.changed}
    released = history.final.get("candidate") or {}
    reports = [m for m in history.of_type("AttemptReport") if m.payload["candidate"]]
    if author := next((m for m in reports if m.payload["candidate"] == released), None):
        found[author.sender] = author.id, "wrote the released answer"
        for message in history.of_type("LookupReply"):
            if message.thread == author.thread and message.timestamp <= author.timestamp:
                found[message.sender] = message.id, "answered a look-up on the way to it"
        for message in history.of_type("TablesAdded"):
            if used := [name for name in message.payload["names"] if name in released.get("sources", ())]:
                found[message.sender] = message.id, f"made the table {used[0]}, which it reads"
    for message in history.of_type("FindingsReport") if history.final.get("investigation") else ():
        found[message.sender] = message.id, "made the released findings"
    for review, finding, _ in broken_findings(history):
        found[review.sender] = review.id, f"broke {finding}"
    by_code = [page["tables"] for m in history.of_type("LayoutRequest") for page in m.payload["pages"]]
    for message in history.of_type("LayoutsSettled"):
        if any(recipe["tables"] not in by_code for recipe in message.payload["recipes"]):
            found.setdefault(message.sender, (message.id, "read a file otherwise than code did"))
    final = history.finals[0]
    if reports and final.sender == "coordinator":
        if history.final["status"] != "approved":
            found["coordinator"] = final.id, "withheld approval"
        elif released.get("signature") != reports[0].payload["candidate"]["signature"]:
            found["coordinator"] = final.id, "approved another result than the first"
    for message in history.of_type("Replan")[:1]:
        found.setdefault(message.sender, (message.id, "refused a plan"))
    return found
