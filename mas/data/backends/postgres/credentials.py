"""Verifying a token."""

import os
from typing import Any

import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from mas.config.data import DatabaseSettings, JwtSettings
from mas.errors import ConfigError

_SECRET_BYTES = 32
_LEEWAY_SECONDS = 30
"""For the issuer's clock, as PostgREST allows."""


def verified_claims(token: str, settings: DatabaseSettings) -> dict[str, Any]:
    """The claims of a token that is signed, has an expiry, and is meant for this audience."""
    wanted, token = settings.jwt, token.strip()
    try:
        key, algorithms = _key(token, wanted)
        return jwt.decode(
            token,
            key,
            algorithms=algorithms,
            audience=wanted.audience,
            issuer=wanted.issuer,
            leeway=_LEEWAY_SECONDS,
            options={"require": ["exp"], "enforce_minimum_key_length": True},
        )
    except jwt.InvalidAudienceError:
        raise ConfigError("the token was refused: its audience is not database.jwt.audience") from None
    except (jwt.PyJWTError, UnicodeError) as error:
        raise ConfigError(f"the token was refused: {error}") from None


def _key(token: str, settings: JwtSettings) -> tuple[Any, list[str]]:
    """The key decides the algorithm. If the token could, it would sign itself with the public key."""
    if settings.key_file is None:
        secret = os.environ.get(settings.secret_env, "")
        if not secret:
            raise ConfigError(f"cannot verify the token: set {settings.secret_env}, or database.jwt.key_file")
        if len(os.fsencode(secret)) < _SECRET_BYTES:
            raise ConfigError(f"{settings.secret_env} must have at least {_SECRET_BYTES} bytes")
        return os.fsencode(secret), ["HS256"]
    try:
        content = settings.key_file.expanduser().read_text(encoding="utf-8-sig")
        if not content.lstrip().startswith("{"):
            return _public_key(content)
        keys = jwt.PyJWKSet.from_json(content).keys
    except OSError as error:
        raise ConfigError(f"cannot read {settings.key_file}: {error.strerror}") from None
    except (ValueError, TypeError, AttributeError, UnsupportedAlgorithm, jwt.PyJWTError):
        raise ConfigError(f"{settings.key_file} is neither a public key in PEM nor a JWKS document") from None
    named = jwt.get_unverified_header(token).get("kid")
    fitting = [key for key in keys if named in (None, key.key_id)]
    if len(fitting) != 1:
        raise ConfigError(f"the token was refused: it names no one key of {settings.key_file}")
    return fitting[0], [fitting[0].algorithm_name]


def _public_key(pem: str) -> tuple[Any, list[str]]:
    key = load_pem_public_key(pem.encode())
    if isinstance(key, rsa.RSAPublicKey):
        return key, ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"]
    return key, ["ES256", "ES384", "ES512"] if isinstance(key, ec.EllipticCurvePublicKey) else ["EdDSA"]
