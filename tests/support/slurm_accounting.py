"""A cluster with the real slurmdbd and MariaDB. It takes some seconds to start."""

from __future__ import annotations

import dataclasses
import shutil
from pathlib import Path

from support.slurm import DAEMON_PATH, Cluster, why_unavailable
from support.slurm_layout import SLURM, TYPED, Layout

DATABASE_PORT, ACCOUNTING_PORT = 3306, 6900
SETTINGS = (
    "AccountingStorageType=accounting_storage/slurmdbd",
    "AccountingStorageHost=login",
    f"AccountingStoragePort={ACCOUNTING_PORT}",
    f"AccountingStoragePass={SLURM}/munge.socket",
)
OWN_SETTINGS = f"""
AuthType=auth/munge
AuthInfo=socket={SLURM}/munge.socket
DbdHost=login
DbdPort={ACCOUNTING_PORT}
SlurmUser=root
PidFile={SLURM}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort={DATABASE_PORT}
StorageUser=root
"""


def why_no_accounting() -> str | None:
    if not all(shutil.which(program, path=DAEMON_PATH) for program in ("slurmdbd", "mariadbd")):
        return "slurmdbd and mariadb-server are not both installed"
    return why_unavailable()


class AccountedCluster(Cluster):
    def __init__(self, folder: Path, build: Path, layout: Layout = TYPED) -> None:
        super().__init__(folder, build, dataclasses.replace(layout, settings=(*SETTINGS, *layout.settings)))

    def start_controller(self) -> None:
        if "slurmdbd" not in self._daemons:
            self._start_accounting()
        super().start_controller()

    def _start_accounting(self) -> None:
        self.path(f"{SLURM}/database").mkdir()
        self.write(f"{SLURM}/slurmdbd.conf", OWN_SETTINGS, 0o600)
        options = ["--no-defaults", "--user=root", "--skip-grant-tables", "--innodb-flush-log-at-trx-commit=0"]
        options += [f"--datadir={SLURM}/database", f"--socket={SLURM}/database.socket", f"--port={DATABASE_PORT}"]
        # slurmdbd works out what an association inherits in stored procedures, which need the system's tables.
        self.login.run(
            "mariadb-install-db", "--no-defaults", "--user=root", f"--datadir={SLURM}/database", user=0
        ).expect()
        self._start_daemon("mariadbd", self.login, "mariadbd", *options)
        self._await_port("mariadbd", DATABASE_PORT)
        self._start_daemon("slurmdbd", self.login, "slurmdbd", "-D")
        self._await_port("slurmdbd", ACCOUNTING_PORT)
