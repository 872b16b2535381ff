import re

import pytest

from mas.llm.errors import ModelRefusal
from tests.documents.making import make_image, make_scanned_pdf, make_video
from tests.scripted import TEAM, Always, Scripted, solve, submit, text_of

FORM = {
    "fields": [
        {"name": "corrosion", "type": "category", "choices": ["yes", "no"]},
        {"name": "severity", "type": "number"},
    ]
}
LOOK = {
    "action": "images",
    "code": "SELECT photo FROM pipes ORDER BY id LIMIT 2",
    "thought": "Is it corroded?",
}
WORST = submit(
    "SELECT id, corrosion, severity + 1 AS next FROM pipes JOIN image_findings ON image = photo ORDER BY id"
)
NONE_CHOSEN, FIRST_CHOSEN = {"files": []}, {"files": [1]}


@pytest.fixture
def pipes(tmp_path):
    files = {f"p{n}.png": make_image(tmp_path / f"p{n}.png", [f"pipe {n}"]).read_bytes() for n in (1, 2, 3)}
    return files | {"pipes.csv": "id,photo\n1,p1.png\n2,p2.png\n3,p3.png\n4,gone.png\n"}


def sees(prompt):
    found = [{"field": "corrosion", "value": "Yes"}, {"field": "severity", "value": "3"}]
    return {"values": found} if prompt.messages[1].images else FORM


def images_shown(model):
    return [image for prompt in model.prompts["vision"] for chat in prompt.messages for image in chat.images]


async def inspect(tmp_path, pipes, moves, vision=sees, **settings):
    model = Scripted(document=NONE_CHOSEN, vision=[Always(vision)], executor=moves)
    return await solve(tmp_path, model, "Which pipes are corroded?", pipes, effort="low", **settings), model


async def test_one_delegation_turns_a_batch_of_images_into_a_typed_table(tmp_path, pipes):
    ran, model = await inspect(tmp_path, pipes, [LOOK, WORST])
    assert (ran.status, ran.prediction) == ("approved", ["id,corrosion,next", "1,yes,4", "2,yes,4"])
    assert len(ran.messages("ImageRequest")) == 1
    assert [image[:11] for image in set(images_shown(model))] == ["data:image/"] * 2
    assert not re.search("orders|Which pipes", model.seen_by("vision"))
    assert "base64" not in (ran.run / "task_1/journal.jsonl").read_text()


@pytest.mark.parametrize(
    ("sql", "error"),
    [
        ("SELECT '../task.json' FROM pipes", "No cell holds '../task.json'"),
        ("SELECT 'p1.png'", "No cell holds 'p1.png'"),
        ("SELECT photo FROM pipes", "names 4 images, and the limit is 3"),
        ("SELECT photo FROM pipes WHERE id = 9", "names no image"),
    ],
)
async def test_a_made_up_image_or_too_many_never_reach_the_model(tmp_path, pipes, sql, error):
    _, model = await inspect(
        tmp_path, pipes, [LOOK | {"code": sql}, submit("FROM pipes")], limits={"images": 3}
    )
    assert error in model.prompts["executor"][1].messages[-1].content
    assert "vision" not in model.prompts


async def test_the_cap_holds_over_several_delegations(tmp_path, pipes):
    moves = [LOOK, LOOK | {"code": "SELECT photo FROM pipes WHERE id = 3"}, WORST]
    ran, model = await inspect(tmp_path, pipes, moves, limits={"images": 2})
    assert (len(images_shown(model)), ran.status) == (2, "best_effort")


async def test_a_missing_image_is_named_and_bars_approval(tmp_path, pipes):
    ran, model = await inspect(
        tmp_path, pipes, [LOOK | {"code": "SELECT photo FROM pipes WHERE id > 2"}, WORST]
    )
    assert (len(images_shown(model)), ran.status) == (1, "best_effort")
    assert "1 of 2 images went unread" in ran.trace["reason"]


async def test_a_value_outside_the_choices_is_sent_back(tmp_path, pipes):
    def waffles(prompt):
        hasty = prompt.messages[1].images and len(prompt.messages) == 2
        return {"values": [{"field": "corrosion", "value": "a bit"}]} if hasty else sees(prompt)

    ran, model = await inspect(tmp_path, pipes, [LOOK, WORST], waffles)
    assert "corrosion must be one of yes, no" in model.seen_by("vision")
    assert ran.prediction[1] == "1,yes,4"


def applies_the_limit(prompt):
    limit = re.search(r"(?i)more than (\d+)", text_of(prompt).replace("one hundred", "100"))
    return submit(f"SELECT count(*) AS n FROM orders WHERE amount > {limit[1] if limit else 0}")


async def count_large(tmp_path, file, vision=None, **settings):
    model = Scripted(
        TEAM,
        document=FIRST_CHOSEN,
        vision=[Always(vision)],
        executor=applies_the_limit,
        coordinator=[Always({"action": "approve", "reason": "."})],
    )
    return await solve(tmp_path, model, "How many large orders?", {file.name: file.read_bytes()}, **settings)


@pytest.fixture
def scan(tmp_path):
    return make_scanned_pdf(tmp_path / "policy.pdf", [["A large order is worth", "more than 100 euros."]])


async def test_a_scanned_page_is_delegated_to_the_vision_model(tmp_path, scan):
    ran = await count_large(tmp_path, scan, {"text": "A large order is worth more than 100 euros."})
    assert (ran.status, ran.prediction) == ("approved", ["n", "2"])
    assert ran.messages("TranscriptRequest")[0]["sender"] == "document"


@pytest.mark.parametrize("vision", [ModelRefusal("no images here"), {"seen": False, "text": ""}])
async def test_with_neither_vision_nor_ocr_the_user_is_told_and_nothing_is_approved(
    tmp_path, scan, monkeypatch, vision
):
    monkeypatch.setattr("mas.data.documents.extras.missing", lambda feature: "install mas[media]")
    ran = await count_large(tmp_path, scan, vision)
    assert ran.status == "best_effort"
    assert re.search(r"policy\.pdf went unread: .* install mas\[media\]", ran.trace["reason"])


@pytest.mark.slow
async def test_a_scanned_page_supplies_a_fact_through_real_ocr(tmp_path, scan):
    ran = await count_large(tmp_path, scan, model={"vision": False})
    assert (ran.status, ran.prediction) == ("approved", ["n", "2"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("slide", "speech"),
    [
        ("Large orders", "A large order is worth more than 100 euros."),
        ("Large: more than 100", "Here is the rule."),
    ],
)
async def test_a_video_supplies_a_fact_that_is_spoken_or_shown(tmp_path, monkeypatch, slide, speech):
    monkeypatch.setenv("MAS_SPEECH_MODEL", "openai/whisper-base")
    video = make_video(tmp_path / "briefing.mp4", [["Sales briefing"], [slide]], speech, seconds=3)
    ran = await count_large(tmp_path, video, model={"vision": False})
    assert (ran.status, ran.prediction) == ("approved", ["n", "2"])


@pytest.mark.parametrize(("second", "status"), [([], "best_effort"), ([LOOK], "approved")])
async def test_a_refused_batch_bars_approval_until_another_is_seen(tmp_path, pipes, second, status):
    moves = [LOOK | {"code": "SELECT photo FROM pipes"}, *second, submit("SELECT id FROM pipes")]
    assert (await inspect(tmp_path, pipes, moves, limits={"images": 2}))[0].status == status


async def test_attempts_that_ask_the_same_of_the_same_images_pay_once(tmp_path, pipes):
    model = Scripted(
        TEAM, document=NONE_CHOSEN, vision=sees, executor=lambda p: WORST if p.messages[2:] else LOOK
    )
    ran = await solve(tmp_path, model, "Which pipes are corroded?", pipes, effort="high")
    assert (ran.status, len(ran.messages("ImageRequest")), len(images_shown(model))) == ("approved", 2, 2)
    assert "corrosion VARCHAR" in model.seen_by("result_critic")
