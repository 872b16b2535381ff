"""Picking the documents that matter, before any tokens are spent on reading them."""

from collections import defaultdict
from collections.abc import Collection

from mas.agents.base import Policy, Turn
from mas.agents.document.passages import paragraphs, search
from mas.agents.prompting.sections import Section, one_line
from mas.agents.prompting.structured_reply import Reply, ask
from mas.messages.documents import DocumentText
from mas.messages.payloads import DocumentSlice
from mas.words import clip

JOB = """Choose the files that must be read in full to answer the question: those that list records which it \
needs and no table has, and recordings, scans or images that may state a rule, threshold or fact that it \
depends on. Reading is costly and most files are irrelevant, but a missed one loses the answer. Passages of \
text are searched whatever you choose, and photos that the question asks about one by one are looked at \
later."""
_BY_CODE = 6
_OFFERED = 60
"""Of the written files, those whose passages match best."""


class Pick(Reply):
    reason: str = ""
    """one sentence"""
    files: tuple[int, ...]
    """their numbers, most important first; may be empty"""


async def choose(
    turn: Turn,
    policy: Policy,
    asked: DocumentSlice,
    documents: dict[str, DocumentText],
    known: Collection[str],
) -> list[str]:
    """`known` documents are remembered and cost nothing, so they are not offered."""
    kinds = {document.source: document.kind for document in asked.documents}
    texts = {source: document.text for source, document in documents.items()}
    best: defaultdict[str, list[tuple[float, str]]] = defaultdict(list)
    for score, source, paragraph in search(texts, asked.question):
        best[source].append((score, paragraph.text))
    offered = sorted((s for s in documents if s not in known), key=lambda s: -(best[s] or [(0, "")])[0][0])
    written = [source for source in offered if texts[source] and not documents[source].pictures]
    if offered == written and len(offered) <= 1 and sum(len(texts[source]) for source in offered) <= 100_000:
        return offered
    surplus = set(written[_OFFERED:])
    offered = [source for source in offered if source not in surplus]
    lines = []
    for number, source in enumerate(offered, 1):
        opening = " ".join(paragraph.text for paragraph in paragraphs(texts[source][:2000])[:3])
        about = f'{len(texts[source]):,} characters. Begins: "{clip(one_line(opening), 300)}"'
        about += "".join(
            f' Best match: "{clip(one_line(text), 250)}"' for score, text in best[source][:1] if score
        )
        unseen = f"{'a scan' if kinds[source] == 'text' else kinds[source]}, not yet seen"
        lines.append(f"[{number}] {one_line(source)}: {about if texts[source] else unseen}")
    sections = [
        Section("Tables at hand", one_line(", ".join([*asked.tables, *known])) or "None.", 2),
        Section("Documentation", "\n".join(asked.rules), 3),
        Section("Files", "\n".join(lines), 1),
        Section("Question", asked.question),
    ]
    reply = await ask(turn, policy, JOB, sections, Pick)
    if reply is None:
        return [
            *written[:2],
            *(source for source in offered if source not in written and kinds[source] != "image"),
        ][:_BY_CODE]
    return list(dict.fromkeys(offered[number - 1] for number in reply.files if 0 < number <= len(offered)))
