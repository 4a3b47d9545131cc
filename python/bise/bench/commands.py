"""Asks other programs, such as git and nvidia-smi."""

import subprocess


def output(*command: str) -> str | None:
    """What a command prints, or `None` if it is missing or fails."""
    try:
        done = subprocess.run(command, capture_output=True, check=True, timeout=60)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").strip()
