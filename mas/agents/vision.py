"""Reads the images, scans and video frames that it is delegated, and sees nothing else."""

from typing import Literal

from mas.agents.base import Agent, Turn
from mas.agents.document.quoted_values import value_of
from mas.agents.document.table_design import snake
from mas.agents.prompting.sections import Section, bullets, one_line
from mas.agents.prompting.structured_reply import Reply, ask, insist
from mas.memory.working import Slot
from mas.messages import payloads as p
from mas.messages.base import digest
from mas.messages.documents import Extracted, Gap, QuotedCell, Transcript
from mas.tools import effects as e
from mas.words import clip

SEEN = Slot("seen", list[str])
BATCHES = Slot("batches", dict[str, p.TablesAdded])
"""By their images and request, so that attempts which ask the same pay once."""

TRANSCRIBING = """Write down all that the image shows, exactly and in its own language: every word and \
figure, each with its label, tables row by row, and what a chart or a marking tells. Add nothing."""
DESIGNING = (
    "A batch of images will be looked at one by one. Name the few fields to record "
    "for each, to meet the request."
)
LOOKING = (
    "Look at the image, and fill in each field. Leave a value empty only if the image cannot "
    "tell; what is plainly absent is a no."
)


class Sight(Reply):
    seen: bool = True
    """false if no image reached you"""


class Reading(Sight):
    text: str


class Feature(Reply):
    name: str
    """in snake_case"""
    type: Literal["text", "number", "category"] = "text"
    meaning: str = ""
    choices: tuple[str, ...] = ()
    """for a category, its values, such as yes and no"""


class Form(Reply):
    fields: tuple[Feature, ...]


class Entry(Reply):
    field: str
    value: str = ""


class Findings(Sight):
    values: tuple[Entry, ...]


class VisionAnalyst(Agent):
    role = "vision"
    tools = (
        e.AskModel,
        e.ResolvePictures,
        e.LoadPicture,
        e.ReadPicture,
        e.Transcribe,
        e.AddTable,
        e.Recall,
        e.Remember,
    )

    async def handle(self, turn: Turn) -> None:
        match turn.message.payload:
            case p.TranscriptRequest(sources=sources, files=files):
                transcripts = await turn.together(self._transcribe(turn, file) for file in files)
                turn.send(p.Transcripts(sources=sources, transcripts=tuple(transcripts)))
            case p.ImageRequest() as request:
                try:
                    turn.send(await self._inspect(turn, request))
                except e.ToolFailure as failure:
                    detail = "The images that were asked for have not been looked at."
                    gap = Gap(detail=detail, blocking=True, until_retried=True)
                    turn.send(p.TablesAdded(names=(), remarks=(f"Error: {failure.message}",), gaps=(gap,)))
            case _:
                self.unexpected(turn)

    def _admit(self, turn: Turn, picture: str) -> None:
        """Raises ToolFailure where no model may look at it."""
        if self.policy.model.blind:
            raise e.ToolFailure("model", "the model cannot see images")
        seen = turn.memory.get(SEEN) or []
        if picture not in seen:
            if len(seen) >= self.policy.images:
                raise e.ToolFailure(
                    "budget", f"the limit of {self.policy.images} images for a question is reached"
                )
            turn.memory[SEEN] = [*seen, picture]

    async def _transcribe(self, turn: Turn, file: p.Showing) -> Transcript:
        source, key = file.document.source, digest(["transcript", file.document.digest])
        if known := (await turn.use(e.Recall(keys=(key,)))).get(key):
            return Transcript(source=source, text=known)
        problems = [] if file.pictures or file.document.kind == "video" else ["it cannot be opened"]

        async def read(number: int, label: str) -> str:
            try:
                return f"({label}) {await self._read(turn, source, number)}"
            except e.ToolFailure as failure:
                problems.append(failure.message)
                return ""

        parts = await turn.together(read(number, label) for number, label in enumerate(file.pictures))
        if file.document.kind == "video":
            try:
                parts += [
                    f"(speech) {speech}" for speech in [await turn.use(e.Transcribe(source=source))] if speech
                ]
            except e.ToolFailure as failure:
                problems.append(failure.message)
        text = "\n\n".join(filter(None, parts))
        if not problems:
            await turn.use(e.Remember(notes={key: text}))
        return Transcript(source=source, text=text, unread="; ".join(dict.fromkeys(problems)))

    async def _read(self, turn: Turn, source: str, number: int) -> str:
        """By the model if it can see, and else by OCR."""
        try:
            self._admit(turn, f"{source} {number}")
            picture = await turn.use(e.LoadPicture(source=source, number=number))
            reply = await insist(
                turn, self.policy, TRANSCRIBING, [Section("", "The image:")], Reading, images=(picture,)
            )
            if not reply.seen:
                raise e.ToolFailure("model", "the model cannot see images")
            return reply.text
        except e.ToolFailure as unseen:
            try:
                return await turn.use(e.ReadPicture(source=source, number=number))
            except e.ToolFailure as unread:
                raise e.ToolFailure("data", f"{unseen.message}, and {unread.message}") from None

    async def _inspect(self, turn: Turn, request: p.ImageRequest) -> p.TablesAdded:
        references = await turn.use(e.ResolvePictures(sql=request.sql, limit=self.policy.images))
        if not references:
            return p.TablesAdded(names=(), remarks=("The query names no image.",))
        key, batches = digest([sorted(references), request.look_for]), turn.memory.get(BATCHES) or {}
        if key in batches:
            return batches[key]
        form = None
        if not self.policy.model.blind:
            form = await ask(turn, self.policy, DESIGNING, [Section("Request", request.look_for)], Form)
        features = (
            form.fields[:8] if form and form.fields else (Feature(name="finding", meaning=request.look_for),)
        )
        named = {
            snake(f.name).lower(): f for f in features if snake(f.name).lower() not in ("image", "problem")
        }
        rows = await turn.together(
            self._look(turn, reference, request.look_for, named) for reference in references
        )
        batch = len(batches) + 1
        table = Extracted(
            name="image_findings" + (f"_{batch}" if batch > 1 else ""),
            source="images",
            columns=("image", *named, "problem"),
            types=("text", *(feature.type for feature in named.values()), "text"),
            rows=tuple(tuple(QuotedCell(value=value) for value in row) for row in rows),
        )
        await turn.use(e.AddTable(table=table))
        failed = [row[-1] for row in rows if row[-1]]
        detail = f"{len(failed)} of {len(rows)} images went unread: {failed[0]}" if failed else ""
        remark = (
            f"{table.name} has a row for each image, under the value that the query gave. "
            "`problem` says why one went unread."
        )
        gaps = (Gap(detail=detail, blocking=True),) if failed else ()
        added = p.TablesAdded(names=(table.name,), remarks=(remark,), gaps=gaps)
        turn.memory[BATCHES] = batches | {key: added}
        return added

    async def _look(
        self, turn: Turn, reference: str, request: str, features: dict[str, Feature]
    ) -> list[str | None]:
        fields = bullets(
            one_line(f"{name} ({' | '.join(f.choices) or f.type}): {f.meaning}")
            for name, f in features.items()
        )

        def values(reply: Findings) -> list[str | None]:
            given = {snake(entry.field).lower(): entry.value.strip() for entry in reply.values}
            return [_typed(name, feature, given.get(name, "")) for name, feature in features.items()]

        def check(reply: Findings) -> str | None:
            values(reply)  # its ValueError is sent back to the model
            return None

        try:
            picture = await turn.use(e.LoadPicture(source=reference))
            sections, images = [Section("Request", request), Section("Fields", fields)], [picture]
            try:
                self._admit(turn, picture)
            except e.ToolFailure as refusal:
                if refusal.kind == "budget":
                    raise
                text = await turn.use(e.ReadPicture(source=reference))
                if not text.strip():
                    raise
                images = []
                sections.append(Section("In place of the image, the text in it", clip(one_line(text), 4000)))
            reply = await insist(turn, self.policy, LOOKING, sections, Findings, images=images, check=check)
        except e.ToolFailure as failure:
            return [reference, *(None for _ in features), failure.message]
        if not (reply.seen if images else any(values(reply))):
            return [reference, *(None for _ in features), "the model could not tell from it"]
        return [reference, *values(reply), None]


def _typed(name: str, feature: Feature, value: str) -> str | None:
    if not value:
        return None
    if feature.choices:
        choices = {choice.casefold(): choice for choice in feature.choices}
        if value.casefold() not in choices:
            raise ValueError(f"{name} must be one of {', '.join(feature.choices)}")
        return choices[value.casefold()]
    return value_of(value, "", "number", "") if feature.type == "number" else value
