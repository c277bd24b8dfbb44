"""A real OpenSSH server with keys of its own, on loopback, in new pid and mount namespaces."""

import contextlib
import os
import shutil
import socket
import subprocess

import psutil

import rig

SSHD = shutil.which("sshd", path=f"/usr/sbin:{os.environ['PATH']}")


def is_possible():
    return bool(SSHD and os.getuid() == 0 and rig.unshare("--pid", "--fork", "--mount-proc"))


@contextlib.contextmanager
def serving(folder, private):
    """The ssh command that reaches it. It has an empty folder of its own in place of `private`."""
    for key in ("host", "user"):
        rig.output(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = f"ListenAddress=127.0.0.1:{port} AuthorizedKeysFile={folder}/user.pub"
    settings += " StrictModes=no PidFile=none UsePAM=no MaxSessions=100"
    # sshd demands a user of its own, which this host may lack.
    mounts = f"""
        mount -t tmpfs none {private}; mount -t tmpfs none /run; mkdir /run/sshd
        echo sshd:x:65534:65534::/:/bin/false | cat /etc/passwd - >/run/passwd
        mount --bind /run/passwd /etc/passwd
        "$@"; exit"""
    command = [
        "unshare",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
        "sh",
        "-ec",
        mounts,
        "init",
    ]
    command += [
        SSHD,
        "-De",
        "-f",
        os.devnull,
        "-h",
        folder / "host",
        *(f"-o{it}" for it in settings.split()),
    ]
    # With the real home, each login would run the user's own start-up files.
    command.append(f"-oSetEnv=HOME={folder} ZDOTDIR={folder}")
    options = (
        f"BatchMode=yes StrictHostKeyChecking=no UserKnownHostsFile={os.devnull} LogLevel=error"
    )
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            rig.until(
                lambda: any(
                    it.laddr.port == port and it.status == "LISTEN"
                    for it in psutil.net_connections("tcp")
                )
            )
            yield [
                "ssh",
                "-F",
                os.devnull,
                "-i",
                str(folder / "user"),
                "-p",
                str(port),
                *(f"-o{it}" for it in options.split()),
                "127.0.0.1",
            ]
        finally:
            server.kill()


@contextlib.contextmanager
def shared(ssh, folder):
    """The same command, through one connection that ControlMaster keeps open."""
    *options, host = ssh
    options.append(f"-oControlPath={folder}/master")
    with subprocess.Popen([*options, "-MN", host]) as master:
        try:
            rig.until((folder / "master").exists)
            yield [*options, host]
        finally:
            master.kill()
