"""`edgespec serve` under systemd: as a system service for root, and as the user's own for anyone else."""

import contextlib
import logging
import os
import shutil
from pathlib import Path

import platformdirs

from edgespec.errors import EdgespecError
from edgespec.shipping.build_cache import run
from edgespec.system.home import replacing

log = logging.getLogger("edgespec")

NAME = "edgespec.service"
_UNIT = """# Written by a bundle's install. The server's options go under [serve] in the home's config.toml.
[Unit]
Description=edgespec's server and field page
After=network.target

[Service]
Type=notify
ExecStart={command} serve
Environment={home}
# The first start checks, packs and measures the models.
TimeoutStartSec=20min
Restart=on-failure
RestartSec=5
NoNewPrivileges=yes

[Install]
WantedBy={target}
"""


class Service:
    def __init__(self, command: Path, home: Path) -> None:
        self._command, self._home, self._is_system = _quoted(str(command)), home, os.geteuid() == 0
        folder = Path("/etc/systemd/system") if self._is_system else platformdirs.user_config_path("systemd") / "user"
        self._file = folder / NAME

    def is_running(self) -> bool:
        """Also false for one that runs another installation's command."""
        with contextlib.suppress(OSError, EdgespecError):
            return self._is_ours() and self._control("is-active", NAME) is not None
        return False

    def _is_ours(self) -> bool:
        return f"ExecStart={self._command} " in self._file.read_text(encoding="utf-8", errors="replace")

    def unit(self) -> str:
        target = "multi-user.target" if self._is_system else "default.target"
        return _UNIT.format(command=self._command, home=_quoted(f"EDGESPEC_HOME={self._home}"), target=target)

    def enable(self) -> None:
        if not shutil.which("systemctl"):
            raise EdgespecError("there is no systemd here to run the service")
        if self._file.exists() and not self._is_ours():
            raise EdgespecError(f"{self._file} runs another command, so it was left alone")
        with replacing(self._file, mode=0o644) as scratch:
            scratch.write_text(self.unit(), encoding="utf-8")
        self._control("daemon-reload")
        self._control("enable", NAME)
        if not self._is_system:
            try:
                run("loginctl", "loginctl", "--no-ask-password", "enable-linger")
            except (OSError, EdgespecError):
                log.warning("the service runs only while you are logged in, until: sudo loginctl enable-linger $USER")

    def restart(self) -> None:
        """It returns once the server is answering."""
        self._control("restart", NAME)

    def _control(self, *arguments: str) -> str:
        command = ["systemctl", *(() if self._is_system else ("--user",)), *arguments]
        return run(" ".join(command), *command)


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%"))
