"""Real servers for tests, on loopback. Each is started once, and ends with the test run."""

import atexit
import datetime
import functools
import hashlib
import ipaddress
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from unittest.mock import patch
from urllib.parse import quote

import pymysql
import trino
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from pyarrow import fs
from pymysql.constants import CLIENT

PASSWORD = "hunter2/@é"
PROGRAMS = Path(os.environ.get("MAS_TEST_SERVERS") or Path(__file__).parents[2] / ".servers")
"""The conda-forge environment that `make test-servers` makes."""


def free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def eventually(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


class Server:
    def __init__(self):
        # Not under tmp_path, which is too deep for a socket.
        self.folder = Path(tempfile.mkdtemp(prefix="mas-server-"))
        self._process = None
        atexit.register(self.stop)

    def start(self, command, answer, **options):
        """Returns once `answer` no longer raises."""
        with (self.folder / "log").open("w") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder, **options)
        deadline = time.monotonic() + 1800
        while True:
            try:
                return answer()
            except Exception:
                running = self._process.poll() is None and time.monotonic() < deadline
                assert running, (self.folder / "log").read_text()[-4000:]
                time.sleep(0.3)

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)


class MariaDB(Server):
    """Or MySQL, when MAS_TEST_MYSQLD names its program."""

    def __init__(self):
        super().__init__()
        [self.port] = free_ports(1)
        own = ["--no-defaults", f"--datadir={self.folder / 'data'}", *["--user=root"] * (os.geteuid() == 0)]
        if program := os.environ.get("MAS_TEST_MYSQLD"):
            own += ["--mysqlx=off", "--skip-log-bin"]
            install = [program, *own, "--initialize-insecure"]
        else:
            program = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
            assert program, "MariaDB is not installed (on Debian: apt-get install mariadb-server)"
            install = [
                "mariadb-install-db",
                *own[:2],
                "--auth-root-authentication-method=normal",
                "--skip-test-db",
            ]
        subprocess.run(install, check=True, capture_output=True)
        listening = [f"--port={self.port}", "--bind-address=127.0.0.1", f"--socket={self.folder / 'socket'}"]
        quick = ["--innodb-flush-log-at-trx-commit=0", "--secure-file-priv="]
        self.start([program, *own, *listening, *quick], self._answer)
        self.grant("ana", "ALL ON *.*")

    def _answer(self):
        with socket.socket(socket.AF_UNIX) as probe:  # the driver leaks a socket that it cannot connect
            probe.connect(str(self.folder / "socket"))
        self.execute("SELECT 1")

    def grant(self, user, rights):
        self.execute(f"CREATE USER IF NOT EXISTS {user} IDENTIFIED BY '{PASSWORD}'; GRANT {rights} TO {user}")

    def url(self, database, login="ana"):
        return f"mysql://{login}:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{database}"

    def execute(self, script, database=None):
        """As root, with standard quoting. Returns the first statement's rows."""
        with (
            pymysql.connect(
                unix_socket=str(self.folder / "socket"),
                user="root",
                database=database,
                sql_mode="ANSI_QUOTES,NO_BACKSLASH_ESCAPES",
                client_flag=CLIENT.MULTI_STATEMENTS,
                autocommit=True,
                ssl_disabled=True,
            ) as connection,
            connection.cursor() as cursor,
        ):
            cursor.execute(script)
            return list(cursor.fetchall())

    def create(self, database, statements):
        self.execute(f"CREATE DATABASE {database} CHARACTER SET utf8mb4")
        self.execute(";".join(statements), database)
        return self.url(database)

    def running(self):
        sql = "SELECT info FROM information_schema.processlist WHERE user = 'ana' AND info IS NOT NULL"
        return [text for (text,) in self.execute(sql)]


class Trino(Server):
    """With the catalogues `tpch` and `memory`. It asks for a password on its TLS port."""

    def __init__(self):
        super().__init__()
        home = PROGRAMS / "opt" / "trino-server"
        assert home.is_dir(), "Trino is not installed: run make test-servers"
        self.port, self.tls_port = free_ports(2)
        self.certificate = self.folder / "certificate.pem"
        self._configure(home)
        # For a short life: the quick compiler alone, whose default room for code is too small for Trino.
        options = ["-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256M", "-XX:+UseSerialGC"]
        options += ["-Xmx2G", "-Xmn512M", "-Djdk.attach.allowAttachSelf=true"]
        options += ["-Dfile.encoding=UTF-8", "-Dconfig=etc/config.properties", "-cp", f"{home}/lib/*"]
        java = PROGRAMS / "lib" / "jvm" / "bin" / "java"
        self.start(
            [java, *options, "io.trino.server.TrinoServer"],
            lambda: self.execute("SELECT count(name) FROM tpch.tiny.nation"),
        )

    def url(self, schema, login="ana"):
        secure = f"{login}:{quote(PASSWORD, safe='')}@127.0.0.1:{self.tls_port}"
        return f"trino://{secure}/{schema.replace('.', '/')}?ssl_ca={self.certificate}"

    def execute(self, statement, schema=None):
        place = {"catalog": "memory", "schema": schema, "timezone": "UTC", "max_attempts": 1}
        with closing(trino.dbapi.connect("127.0.0.1", self.port, "root", **place)) as connection:
            return [tuple(row) for row in connection.cursor().execute(statement).fetchall()]

    def create(self, schema, statements):
        for statement in (f"CREATE SCHEMA {schema}", *statements):
            self.execute(statement, schema)
        return self.url(f"memory.{schema}")

    def running(self):
        sql = "SELECT query FROM system.runtime.queries WHERE source = 'mas' AND \"end\" IS NULL"
        return [text for (text,) in self.execute(sql)]

    def _configure(self, home):
        (self.folder / "etc" / "catalog").mkdir(parents=True)
        (self.folder / "plugin").mkdir()
        for name in ("tpch", "memory", "password-authenticators"):  # all of them take a minute to load
            (self.folder / "plugin" / name).symlink_to(home / "plugin" / name)
        key, certificate = _certificate()
        self.certificate.write_bytes(certificate)
        salt = os.urandom(16)
        hashed = hashlib.pbkdf2_hmac("sha1", PASSWORD.encode(), salt, 1000).hex()
        files = {
            "key.pem": (key + certificate).decode(),
            "passwords": "".join(f"{user}:1000:{salt.hex()}:{hashed}\n" for user in ("ana", "clerk")),
            "rules.json": json.dumps({"tables": _RULES}),
            "catalog/tpch.properties": "connector.name=tpch",
            "catalog/memory.properties": "connector.name=memory",
            "password-authenticator.properties": "password-authenticator.name=file\n"
            "file.password-file=etc/passwords",
            "access-control.properties": "access-control.name=file\nsecurity.config-file=etc/rules.json",
            "config.properties": _TRINO.format(port=self.port, tls_port=self.tls_port),
        }
        for name, content in files.items():
            (self.folder / "etc" / name).write_text(content)


class SeaweedFS(Server):
    """An S3 server that checks signatures."""

    def __init__(self):
        super().__init__()
        program = PROGRAMS / "bin" / "weed"
        assert program.exists(), "SeaweedFS is not installed: run make test-servers"
        ports = iter(free_ports(8))
        listening = {f"{part}.port{kind}": next(ports) for part in _WEED_PARTS for kind in ("", ".grpc")}
        self.endpoint = f"http://127.0.0.1:{listening['s3.port']}"
        self.variables = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": "ana",
            "AWS_SECRET_ACCESS_KEY": "hunter2-secret",
        }
        keys = [{"accessKey": "ana", "secretKey": "hunter2-secret"}]
        identity = {"name": "ana", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        command = [program, "server", "-s3", "-ip=127.0.0.1", f"-dir={self.folder}", "-s3.config=s3.json"]
        command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=50"]
        command += [
            "-s3.port.iceberg=0",
            "-volume.minFreeSpace=0",
            *(f"-{k}={v}" for k, v in listening.items()),
        ]
        with patch.dict(os.environ, AWS_EC2_METADATA_DISABLED="true"):
            self.client = fs.S3FileSystem(
                access_key="ana",
                secret_key="hunter2-secret",
                region="us-east-1",
                endpoint_override=self.endpoint,
                allow_bucket_creation=True,
            )
        variables = {"TMPDIR": str(self.folder), "AWS_EC2_METADATA_DISABLED": "true"}
        self.start(
            command, lambda: (self.client.create_dir("lake"), self.put("lake/ready", b"1")), env=variables
        )

    def put(self, key, content):
        with self.client.open_output_stream(key, compression=None) as target:
            target.write(content)


_WEED_PARTS = ("master", "volume", "filer", "s3")
_TRINO = """node.environment=test
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
coordinator=true
discovery.uri=http://127.0.0.1:{port}
http-server.http.port={port}
http-server.log.enabled=false
http-server.https.enabled=true
http-server.https.port={tls_port}
http-server.https.keystore.path=etc/key.pem
http-server.authentication.type=PASSWORD
http-server.authentication.allow-insecure-over-http=true
internal-communication.shared-secret=for tests
"""
_RULES = [
    {
        "user": "clerk",
        "table": "customers",
        "privileges": ["SELECT"],
        "columns": [{"name": name, "allow": False} for name in ("city", "credit", "card")],
    },
    {"user": "root|ana", "privileges": ["SELECT", "INSERT", "DELETE", "UPDATE", "OWNERSHIP", "GRANT_SELECT"]},
]


def _certificate():
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private, certificate.public_bytes(pem)


@functools.cache
def started(kind):
    return kind()
