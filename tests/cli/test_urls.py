"""URLs as people type them. No test here reaches a server."""

import json

import pytest

URL = "mysql://ana:hunter2@127.0.0.1:1/shop"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("inspect", URL.replace("//", "/")), "mysql:/ana@127.0.0.1:1/shop does not exist"),
        (("view", URL), "is not a run"),
        (("rerun", URL, "--data", "tasks"), "'mysql://ana@127.0.0.1:1/shop' does not exist"),
        (("inspect", "tasks", "mysql://127.0.0.1:1/shop?password=hunter2"), "unexpected extra argument"),
        (("inspect", f"{URL}/orders"), "must end at /shop;"),
        (("inspect", f"{URL}?ssl_ca=ca.pem"), "ca.pem, which is not a file"),
    ],
)
def test_a_mistaken_url_gets_the_cause_without_its_password(invoke, arguments, said):
    done = invoke(*arguments)
    assert (done.exit_code, said in done.stderr, "hunter2" in done.output) == (2, True, False), done.output


def test_a_clients_settings_say_where_the_password_goes(invoke):
    done = invoke("mcp", URL.replace("mysql", "mysql+pymysql"), "--print-config")
    assert json.loads(done.stdout)["mcpServers"]["mas"]["args"][-1] == "mysql://ana@127.0.0.1:1/shop"
    assert "MYSQL_PWD" in done.stderr
