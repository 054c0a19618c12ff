"""A PostgreSQL server and a PgBouncer of the tests' own, on loopback."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    def __init__(self, programs):
        self.programs, self.port = Path(programs), free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="toolbind-postgres-"))
        self.user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)

    def run(self, program, *arguments):
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        # Only the server is ever crashed, and not the machine, so what it has written needn't wait for the disk.
        settings = f"-p {self.port} -c listen_addresses=127.0.0.1 -k {self.folder} -c fsync=off"
        self.run("pg_ctl", "-w", "-l", self.folder / "log", "-o", settings, "start")

    def crash(self):
        self.run("pg_ctl", "-w", "-m", "immediate", "stop")

    def __enter__(self):
        self.run("initdb", "-U", "tests", "-A", "trust", "--no-sync")
        self.start()
        return self

    def __exit__(self, *error):
        self.crash()
        shutil.rmtree(self.folder)

    def url(self, port=None):
        return f"postgresql://tests@127.0.0.1:{port or self.port}/postgres"

    def new_schema(self):
        """The URL of an empty schema, which is much quicker to make than a database."""
        name = f"journal_{uuid.uuid4().hex}"
        self.execute(f"create schema {name}")
        return f"{self.url()}?options=-csearch_path%3D{name}"

    def new_database(self, options):
        """The URL of an empty database, made with these options."""
        name = f"journal_{uuid.uuid4().hex}"
        self.execute(f"create database {name} template template0 {options}")
        return self.url().removesuffix("postgres") + name

    def execute(self, sql, url=None):
        import psycopg

        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.description and cursor.fetchall()

    @contextlib.contextmanager
    def pooled(self):
        """The URL of the default schema through PgBouncer, which has two connections to share by transaction."""
        port, settings = free_port(), self.folder / "pgbouncer.ini"
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user=tests\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n"
            "default_pool_size = 2\n"
        )
        with subprocess.Popen([shutil.which("pgbouncer"), "-q", settings], user=self.user) as pooler:
            try:
                for _ in range(200):
                    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                        break
                    time.sleep(0.05)
                yield self.url(port)
            finally:
                pooler.kill()
