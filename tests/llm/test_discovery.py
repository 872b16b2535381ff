import base64
import socket

import pytest

from mas.config.settings import ModelSettings
from mas.errors import ConfigError
from mas.llm.wire import Wire
from mas.tools.model import ModelTraits
from tests.llm.fake_server import SILENCE, Response, fails, lists, prompt

KEY = "sk-very-secret-0123456789"


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/chat/completions", "/v1/responses"])
async def test_any_usual_spelling_of_the_url_reaches_the_api(server, connect, path):
    gateway = await connect(base_url=server.origin + path)
    assert (await gateway.complete(prompt(), seconds=30)).text == "ok"


@pytest.mark.parametrize("path", ["", "/v1"])
async def test_a_server_without_a_version_in_its_paths_is_found(server, connect, path):
    server.pages, server.chat_path = {"/models": lists("m")}, "/chat/completions"
    gateway = await connect(base_url=server.origin + path)
    assert (await gateway.complete(prompt(), seconds=30)).text == "ok"


@pytest.mark.parametrize("name", [None, "m"])
async def test_a_listed_model_is_taken_without_a_probe(server, connect, name):
    gateway = await connect(name=name, api_key=KEY)
    assert (gateway.traits, gateway.concurrency) == (ModelTraits(name="m", window=32768, tools=True), 8)
    assert [request.path for request in server.requests] == ["/v1/models"]
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"


async def test_without_a_key_none_is_sent(server, gateway):
    assert "authorization" not in server.requests[0].headers


async def test_a_proxy_in_the_environment_is_not_used_for_loopback(server, connect, monkeypatch):
    monkeypatch.setenv("http_proxy", server.origin)
    monkeypatch.setenv("no_proxy", "")
    await connect()
    assert server.requests[0].path == "/v1/models"


async def test_several_models_and_no_name_lists_the_choices(server, connect):
    server.pages["/v1/models"] = lists("b", "a")
    with pytest.raises(ConfigError, match=r"--model: a, b$"):
        await connect()


async def test_a_wrong_name_lists_the_nearest_names_first(server, connect):
    server.pages["/v1/models"] = lists(*"abcdefghij", "qwen3-32b")
    server.will(fails(404, "The model `qwen-32b` does not exist."))
    with pytest.raises(ConfigError, match=r"no model 'qwen-32b'.*: qwen3-32b, .* and 3 more"):
        await connect(name="qwen-32b")


async def test_an_unlisted_name_that_answers_a_one_token_probe_is_accepted(server, connect):
    assert (await connect(name="alias")).traits.name == "alias"
    assert [chat["max_tokens"] for chat in server.chats] == [1]


@pytest.mark.parametrize("listing", [Response("no", 404), fails(403, "Missing scopes: api.model.read")])
async def test_a_server_that_lists_nothing_is_probed(server, connect, listing):
    server.pages["/v1/models"] = listing
    server.will(fails(400, "Use 'max_completion_tokens' instead.", code="unsupported_parameter"))
    assert (await connect(name="m")).traits.name == "m"


@pytest.mark.parametrize("name", [None, "m"])
@pytest.mark.parametrize(
    "refusal",
    [
        fails(401, f"Incorrect API key provided: {KEY}."),
        fails(401, "Incorrect API key provided: sk-very-***********6789."),
        Response([{"error": {"code": 400, "message": f"API key not valid: {KEY}"}}], 400),
    ],
)
async def test_a_wrong_key_is_reported_and_not_shown(server, connect, refusal, name):
    server.pages["/v1/models"] = server.otherwise = refusal
    with pytest.raises(ConfigError, match="refused the API key") as raised:
        await connect(api_key=KEY, name=name)
    assert "sk-very" not in str(raised.value)
    assert "6789" not in str(raised.value)


async def test_a_public_price_list_does_not_vouch_for_the_key(server, connect):
    server.pages["/v1/models"] = lists("m", pricing={})
    server.will(fails(401, "No auth credentials found"))
    with pytest.raises(ConfigError, match="needs an API key"):
        await connect()


@pytest.mark.parametrize("key", ["sk-é-secret", "sk-a\nsecret"])
async def test_a_key_that_cannot_be_a_header_is_refused_unseen(connect, key):
    with pytest.raises(ConfigError, match=r"^the API key holds a character") as raised:
        await connect(api_key=key)
    assert "secret" not in str(raised.value)


async def test_credentials_in_the_url_are_sent_and_never_shown(server, connect):
    server.pages["/v1/models"] = lambda request: fails(
        401, f"ann:p@ssword {request.headers['authorization']} {request.query}"
    )
    with pytest.raises(ConfigError) as raised:
        await connect(base_url=f"http://ann:p%40ssword@{server.host}/v1?key=in-the-query")
    token = base64.b64encode(b"ann:p@ssword").decode()
    assert server.requests[0].headers["authorization"] == f"Basic {token}"
    assert not [secret for secret in ("ann", "ssword", token, "in-the-query") if secret in str(raised.value)]


@pytest.mark.parametrize(
    "url", [None, "localhost:8000", "ftp://localhost", "http://", "http://localhost:port"]
)
async def test_what_is_not_a_url_is_refused(connect, url):
    with pytest.raises(ConfigError, match="base URL is not valid"):
        await connect(base_url=url)


async def test_a_closed_port_is_reported(connect):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ConfigError, match=r"cannot reach http://127\.0\.0\.1"):
            await connect(base_url=f"http://127.0.0.1:{unused.getsockname()[1]}")


async def test_a_silent_server_is_reported(server, connect, monkeypatch):
    monkeypatch.setattr("mas.llm.servers.LOOKUP_SECONDS", 0.1)
    server.pages["/v1/models"] = SILENCE
    with pytest.raises(ConfigError, match="no answer"):
        await connect()


@pytest.mark.parametrize("name", [None, "m"])
async def test_a_web_site_is_not_taken_for_an_api(server, connect, name):
    server.pages["/v1/models"] = server.otherwise = Response("<html>\n<h1>Welcome</h1></html>")
    with pytest.raises(ConfigError, match=r"no working OpenAI-compatible API.*web page"):
        await connect(name=name)


async def test_a_redirect_is_named_and_not_followed(server, connect):
    server.pages["/v1/models"] = Response("", 308, {"Location": f"{server.origin}/new"})
    with pytest.raises(ConfigError, match=r"redirects to .*/new"):
        await connect()
    assert "/new" not in [request.path for request in server.requests]


@pytest.mark.parametrize(("path", "name"), [("/openai/deployments/d/chat/completions", None), ("", "d")])
async def test_azure_gets_its_deployment_version_and_key_header(server, connect, path, name):
    server.chat_path = "/openai/deployments/d/chat/completions"
    gateway = await connect(base_url=f"{server.origin}{path}?api-version=2024-10-21", name=name, api_key=KEY)
    server.chat_path = "/openai/deployments/other/chat/completions"
    await gateway.complete(prompt(model="other"), seconds=30)
    last = server.requests[-1]
    assert (gateway.traits.name, last.query, last.headers["api-key"]) == ("d", "api-version=2024-10-21", KEY)


async def test_azure_listing_a_model_does_not_show_that_it_is_deployed(server, connect):
    server.will(fails(404, "The API deployment does not exist.", code="DeploymentNotFound"))
    with pytest.raises(ConfigError, match="no model 'm'"):
        await connect(base_url=f"{server.origin}/v1?api-version=preview", name="m")


@pytest.mark.parametrize(("configured", "window"), [(None, 16000), (8000, 8000), (99000, 16000)])
async def test_the_window_is_the_smaller_of_vllms_and_the_users(server, connect, configured, window):
    server.pages["/v1/models"] = lists("m", max_model_len=16000)
    assert (await connect(window=configured)).traits.window == window


async def test_llama_cpp_shows_its_window_slots_size_and_grammars(server, connect):
    server.pages["/v1/models"] = lists("m", owned_by="llamacpp", meta={"n_params": 1_700_000_000})
    server.pages["/props"] = Response({"default_generation_settings": {"n_ctx": 2048}, "total_slots": 3})
    gateway = await connect()
    assert gateway.traits == ModelTraits(name="m", window=2048, small=True, grammars=True)
    assert gateway.concurrency == 3
    configured = await connect(small=False, concurrency=5)
    assert (configured.traits.small, configured.concurrency) == (False, 5)


async def test_llama_cpps_key_is_checked_although_its_listing_is_public(server, connect):
    server.pages = {"/v1/models": lists("m", owned_by="llamacpp"), "/props": fails(401, "Invalid API Key")}
    with pytest.raises(ConfigError, match="refused the API key"):
        await connect(api_key=KEY)


@pytest.mark.parametrize(
    ("running", "parameters", "configured", "window"),
    [
        ([], "", None, 4096),
        ([], "", 20000, 20000),
        ([], "stop x\nnum_ctx    12000", None, 12000),
        ([{"name": "m:latest", "context_length": 8192}], "", 20000, 8192),
    ],
)
async def test_ollamas_window_is_4k_unless_known(server, connect, running, parameters, configured, window):
    server.pages = {
        "/v1/models": lists("m:latest", "n:8b"),
        "/api/ps": Response({"models": running}),
        "/api/show": Response({"parameters": parameters}),
    }
    assert (await connect(name="m", window=configured)).traits.window == window
    assert server.chats == []


async def test_ollama_is_made_to_load_its_model_so_that_its_real_window_shows(server, connect):
    def load(request):
        server.pages["/api/ps"] = Response(
            {"models": [{"name": request.body["model"], "context_length": 65536}]}
        )
        return Response({"done_reason": "load"})

    server.pages = {
        "/v1/models": lists("m:8b"),
        "/api/ps": Response({"models": []}),
        "/api/show": Response({"capabilities": ["completion"]}),
        "/api/generate": load,
    }
    assert (await connect()).traits == ModelTraits(name="m:8b", window=65536, tools=False)


async def test_a_cloud_model_of_ollamas_has_its_whole_window(server, connect):
    shown = {"model_info": {"general.architecture": "q", "q.context_length": 262144}}
    server.pages = {
        "/v1/models": lists("m:cloud"),
        "/api/ps": Response({"models": []}),
        "/api/show": Response(shown),
    }
    assert (await connect()).traits.window == 262144


async def test_lm_studios_window_is_the_one_that_the_model_was_loaded_with(server, connect):
    def models(request):
        loaded = {"loaded_context_length": 8192} if server.chats else {}
        return lists("m", max_context_length=131072, **loaded)

    server.pages = {"/v1/models": lists("m", owned_by="organization_owner"), "/api/v0/models": models}
    assert (await connect()).traits.window == 8192


@pytest.mark.parametrize("supported", [True, False])
async def test_llama_cpp_has_tool_calls_if_the_models_template_does(server, connect, supported):
    template = {"supports_tools": True, "supports_tool_calls": supported}
    server.pages = {
        "/v1/models": lists("m", owned_by="llamacpp"),
        "/props": Response({"chat_template_caps": template}),
    }
    assert (await connect()).traits.tools == supported


@pytest.mark.parametrize(
    ("url", "azure", "path"),
    [
        ("https://box.westus.cloudapp.azure.com/v1", False, "/v1"),
        ("https://mine.openai.azure.com/openai/v1", True, "/openai/v1"),
        ("https://mine.cognitiveservices.azure.com/openai/responses?api-version=2025-04-01", True, "/openai"),
    ],
)
async def test_only_azure_openais_own_hosts_are_taken_for_it(url, azure, path):
    wire = Wire(ModelSettings(base_url=url))  # nothing is sent
    await wire.close()
    assert (wire.azure, wire.path) == (azure, path)
