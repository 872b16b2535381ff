import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from jwt.algorithms import ECAlgorithm

from mas.config.data import DatabaseSettings
from mas.data.backends.postgres import PostgresWorkspace, verified_claims, without_password
from mas.errors import ConfigError
from tests.postgres.server import SECRET, token

SETTINGS = DatabaseSettings(jwt={"audience": "authenticated", "issuer": "us"})
LATER = time.time() + 3600


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("MAS_JWT_SECRET", SECRET)


def test_a_good_token_gives_its_claims_and_the_settings_hold_no_secret():
    assert verified_claims(token("a", iss="us") + "\n", SETTINGS)["tenant"] == "a"
    assert SECRET not in SETTINGS.model_dump_json()


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        (token("a", iss="us", exp=1), "expired"),
        (token("a", iss="us", aud="anon", exp=LATER), "audience"),
        (token("a", iss="them", exp=LATER), "issuer"),
        (jwt.encode({"iss": "us", "aud": "authenticated"}, SECRET), "exp"),
        (jwt.encode({"exp": LATER}, SECRET[::-1]), "Signature"),
        (jwt.encode({"exp": LATER}, None, "none"), "alg"),
        ("not a token", "segments"),
    ],
    ids=range(7),
)
def test_a_bad_token_is_refused_with_the_cause(bad, said):
    with pytest.raises(ConfigError, match=said):
        verified_claims(bad, SETTINGS)


def test_the_issuers_clock_may_be_a_little_ahead():
    assert verified_claims(token("a", iss="us", iat=time.time() + 10), SETTINGS)["tenant"] == "a"
    with pytest.raises(ConfigError, match="not yet valid"):
        verified_claims(token("a", iss="us", iat=time.time() + 600), SETTINGS)


def test_an_option_that_postgres_does_not_know_is_named_unless_it_may_be_part_of_a_password(postgres):
    url = postgres.url("postgres", "ana:x")
    with pytest.raises(ConfigError, match="option pgbouncer: remove it"):
        PostgresWorkspace(f"{url}?sslmode=disable&pgbouncer=true", settings=SETTINGS)
    for password in ("a&hunter2=b", "a@b?hunter2=c&hunter2=d"):
        with pytest.raises(ConfigError, match="cannot be read"):
            PostgresWorkspace(f"{url}?password={password}", settings=SETTINGS)


@pytest.mark.parametrize("value", ["", "short"])
def test_a_missing_or_weak_secret_is_named(monkeypatch, value):
    monkeypatch.setenv("MAS_JWT_SECRET", value)
    with pytest.raises(ConfigError, match="MAS_JWT_SECRET"):
        verified_claims(token("a"), SETTINGS)


@pytest.mark.parametrize("form", ["pem", "jwks"])
def test_a_public_key_verifies_its_own_tokens_only(tmp_path, form):
    ours, other = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    keys = [
        {**ECAlgorithm.to_jwk(k.public_key(), as_dict=True), "kid": n} for n, k in (("0", other), ("1", ours))
    ]
    pem = ours.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()
    settings = DatabaseSettings(jwt={"key_file": tmp_path / "key"})
    (tmp_path / "key").write_text(pem if form == "pem" else json.dumps({"keys": keys}))
    claims = {"exp": LATER}
    assert verified_claims(jwt.encode(claims, ours, "ES256", {"kid": "1"}), settings) == claims
    for key, algorithm in ((other, "ES256"), (SECRET, "HS256")):
        with pytest.raises(ConfigError, match="refused"):
            verified_claims(jwt.encode(claims, key, algorithm, {"kid": "1"}), settings)
    (tmp_path / "key").write_text("{}" if form == "jwks" else "nonsense")
    with pytest.raises(ConfigError, match="neither"):
        verified_claims(token("a"), settings)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://ana:hunter2@db:5432/shop", "postgresql://ana@db:5432/shop"),
        ("postgres://ana:hun@t/e?r#2@db/shop?sslmode=require", "postgres://ana@db/shop?sslmode=require"),
        ("postgresql://db/shop?pass%77ord=hunter2&user=ana&sslpassword=x", "postgresql://db/shop?user=ana"),
        ("postgresql://db:5432/shop?password=hun@ter2", "postgresql://db:5432/shop"),
        ("postgresql://ana:hunter2@db/shop?password=hun@ter2", "postgresql://ana@db/shop"),
        ("postgresql://ana@[::1]:5432/shop", "postgresql://ana@[::1]:5432/shop"),
        ("postgresql:///shop", "postgresql:///shop"),
    ],
)
def test_a_url_is_shown_without_its_password(url, shown):
    assert without_password(url) == shown


@pytest.mark.parametrize("password", ["hunter2", "hunter2%zz", "x@hunter2", "hunter2 x"])
def test_a_failed_connection_never_quotes_the_password(postgres, password):
    with pytest.raises(ConfigError, match=r"cannot connect|cannot be read") as caught:
        PostgresWorkspace(postgres.url("postgres", f"ana:{password}"), settings=SETTINGS)
    assert "hunter2" not in str(caught.value)
