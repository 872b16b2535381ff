import hashlib

import httpx2
import huggingface_hub
import pytest
from huggingface_hub.utils._http import default_client_factory

from mas.errors import ConfigError
from mas.llm.weights import DEFAULT, FALLBACK, find_weights
from tests.llm.checkpoint import checkpoint

COMMIT = "a" * 40
QUANTISED = {"mmproj-Q4_K_M.gguf": b"eyes", "m-Q8_0.gguf": b"eight", "m-Q4_K_M.gguf": b"four"}


class Hub:
    """Answers the real hub client, and records what passes between mas, the hub and the user."""

    def __init__(self):
        self.repositories, self.events, self.consent = {}, [], True

    def __call__(self, request):
        repository, _, file = request.url.path.removeprefix("/api/models")[1:].partition("/resolve/")
        self.events.append("download" if file and request.method == "GET" else "look-up")
        if repository not in self.repositories:
            return httpx2.Response(403)
        files = self.repositories[repository]
        if not file:
            return httpx2.Response(
                200, json={"id": repository, "siblings": [{"rfilename": f} for f in files]}
            )
        content = files[file.partition("/")[2]]
        headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(content).hexdigest()}
        return httpx2.Response(200, headers=headers, content=content)

    def find(self, name=None):
        self.events.clear()
        return find_weights(name, self.events.append, lambda ask: self.events.append(ask) or self.consent)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setenv("MAS_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    hub = Hub()
    huggingface_hub.set_client_factory(lambda: httpx2.Client(transport=httpx2.MockTransport(hub)))
    yield hub
    huggingface_hub.set_client_factory(default_client_factory)


def test_the_default_is_downloaded_after_asking_and_then_needs_no_network(hub):
    hub.repositories[DEFAULT] = QUANTISED
    weights = hub.find()
    assert weights.path.read_bytes() == b"four"
    notice, question, download = [event for event in hub.events if event != "look-up"]
    assert "GB" in notice
    assert "MODEL_API_URL" in notice
    assert (question, download) == (f"Download {DEFAULT} (0.0 GB)?", "download")
    assert (hub.find(), hub.events) == (weights, [])


def test_a_declined_download_fetches_nothing_and_does_not_fall_back(hub):
    hub.repositories[DEFAULT], hub.consent = QUANTISED, False
    with pytest.raises(ConfigError, match=r"not downloaded.*MODEL_API_URL"):
        hub.find()
    assert hub.events[-1].startswith(f"Download {DEFAULT}")
    assert "download" not in hub.events


def test_the_fallback_is_announced_converted_and_then_needs_no_network(hub):
    hub.repositories[FALLBACK] = checkpoint()
    weights = hub.find()
    assert f"HTTP 403). Falling back to {FALLBACK}" in " ".join(hub.events)
    assert (weights.name, weights.path.read_bytes()[:4]) == (FALLBACK, b"GGUF")
    assert hub.find() == weights
    (notice,) = hub.events
    assert "fallback" in notice


def test_a_name_can_choose_the_quantisation(hub):
    hub.repositories["a/b"] = QUANTISED
    assert [hub.find(name).path.read_bytes() for name in ("a/b", "a/b:q8_0")] == [b"four", b"eight"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("gpt-4o", "neither a .gguf file nor a hub model"),
        ("../b", "neither a .gguf file nor a hub model"),
        ("missing.gguf", "no model file"),
        ("a/unknown", "cannot get a/unknown .*HTTP 403"),
        ("a/b:Q2_K", "no single GGUF file in Q2_K"),
        ("a/other", "not a SmolLM2 or SmolLM3 model"),
        ("a/garbled", "cannot convert"),
        ("a/damaged", "cannot convert"),
    ],
)
def test_a_model_that_cannot_be_had_is_named_and_leaves_no_file(hub, tmp_path, name, words):
    files = checkpoint()
    hub.repositories = {
        "a/b": QUANTISED,
        "a/other": files | {"config.json": b'{"model_type": "gpt2"}'},
        "a/garbled": files | {"config.json": b"<html>"},
        "a/damaged": files | {"model.safetensors": files["model.safetensors"][:-100]},
    }
    with pytest.raises(ConfigError, match=words):
        hub.find(name)
    assert [path for path in tmp_path.glob("models/*") if path.suffix != ".lock"] == []
