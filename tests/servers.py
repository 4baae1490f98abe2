"""Throwaway PostgreSQL and MariaDB servers on loopback, from Debian's `postgresql` and `mariadb-server`.

`postgres_url` and `mariadb_url` give a test an empty database on a server that all tests share. A test that kills its
server takes its own: `with Postgres() as server`, then `server.new_database()`, `server.kill()` and `server.start()`.
"""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from itertools import count
from pathlib import Path

import pytest
import sqlalchemy as sa

USER, PASSWORD = "reldl", "pa55-of-the-tests"
_DRIVERS = {"postgresql": "postgresql+psycopg", "mariadb": "mariadb+pymysql", "mysql": "mysql+pymysql"}


def engine(url, **options):
    """An engine for a fixture's URL, which keeps no connection open."""
    url = sa.make_url(url)
    return sa.create_engine(url.set(drivername=_DRIVERS[url.drivername]), poolclass=sa.NullPool, **options)


def run(url, *statements):
    """Run and commit each statement as written. Returns the rows of the last."""
    with engine(url, isolation_level="AUTOCOMMIT").connect() as connection:
        for statement in statements:
            result = connection.execution_options(no_parameters=True).exec_driver_sql(statement)
        return [tuple(row) for row in result] if result.returns_rows else None


class _Server:
    def __enter__(self):
        self._search = os.pathsep.join([*map(str, self._folders()), os.environ.get("PATH", "")])
        if not shutil.which(self.program, path=self._search):
            reason = f"there is no {self.program} program: install the package {self.package}"
            pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
        self.folder = Path(tempfile.mkdtemp(prefix="reldl-server-"))
        self._numbers, self._process, self._account = count(1), None, {}
        if os.geteuid() == 0:  # Neither server runs as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        try:
            assert self._spawn(*self._install()).wait() == 0, self._log()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def url(self, database):
        return f"{self.dialect}://{USER}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test{next(self._numbers)}"
        run(self.url(self.first_database), f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        """Start, or start again after `kill`, with the same data and port."""
        self._process = self._spawn(self.program, *self._options())
        deadline = time.monotonic() + 120
        while True:
            try:
                return run(self.url(self.first_database), "SELECT 1")
            except sa.exc.OperationalError:
                assert self._process.poll() is None, self._log()
                assert time.monotonic() < deadline, self._log()
                time.sleep(0.05)

    def kill(self):
        """Stop at once, as in a crash."""
        if self._process:
            self._process.send_signal(self.crash)
            self._process.wait()

    def _spawn(self, program, *arguments):
        with (self.folder / "log").open("a") as log:
            command = [shutil.which(program, path=self._search), *arguments]
            return subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, **self._account)

    def _file(self, name, text):
        path = self.folder / name
        path.write_text(text)
        path.chmod(0o644)
        return path

    def _log(self):
        return (self.folder / "log").read_text()


class Postgres(_Server):
    dialect, program, package, first_database = "postgresql", "postgres", "postgresql", "postgres"
    crash = signal.SIGQUIT  # Unlike SIGKILL, it reaches the process of each connection too.

    def psql(self, url, script):
        """Run a script that needs the client, such as a dump."""
        command = [shutil.which("psql", path=self._search), "-X", "-q", "-o", os.devnull, "-f", script, url]
        return subprocess.run(command, check=True, capture_output=True, text=True).stderr

    def _folders(self):
        return sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)

    def _install(self):
        login = [f"--username={USER}", f"--pwfile={self._file('password', PASSWORD)}", "--auth=scram-sha-256"]
        return ["initdb", "--pgdata=data", "--no-sync", "--encoding=UTF8", "--locale=C", *login]

    def _options(self):
        settings = ["listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories=", "fsync=off"]
        return ["-D", "data", *(f"--{setting}" for setting in settings)]


class MariaDB(_Server):
    dialect, program, package, first_database = "mariadb", "mariadbd", "mariadb-server", "mysql"
    crash = signal.SIGKILL

    def _folders(self):
        return ["/usr/sbin"]

    def _storage(self):
        small = ["--innodb-log-file-size=8M", "--innodb-buffer-pool-size=32M", "--innodb-flush-log-at-trx-commit=2"]
        return ["--no-defaults", f"--datadir={self.folder}/data", f"--tmpdir={self.folder}", *small]

    def _install(self):
        return ["mariadb-install-db", *self._storage(), "--skip-test-db", "--skip-name-resolve"]

    def _options(self):
        grant = f"GRANT ALL ON *.* TO {USER}@'127.0.0.1' IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION;\n"
        address = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder}/socket"]
        others = ["--skip-name-resolve", "--character-set-server=utf8mb4", f"--init-file={self._file('init', grant)}"]
        return [*self._storage(), *address, *others]


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb():
    with MariaDB() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()


@pytest.fixture
def mariadb_url(mariadb):
    return mariadb.new_database()
