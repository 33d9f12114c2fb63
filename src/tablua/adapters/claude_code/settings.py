"""Adds the hook to a settings file of Claude Code's, or takes it out, leaving all else as it is."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from tablua.adapters.claude_code.events import CALL_EVENTS, END_EVENTS
from tablua.drafts import drafted
from tablua.errors import InputError, brief

_OURS = re.compile(r"""tablua(\.exe)?['"]? hook claude-code\b""")


def install(path: Path, command: str | None) -> bool:
    """Makes `command` Tablua's one hook for each event; None removes it. Tells whether the file changed."""
    before = _read(path)
    hooks = {}
    for event, groups in _typed(path, "hooks", before.get("hooks", {}), dict).items():
        kept = [
            left for group in _typed(path, f"hooks.{event}", groups, list) if (left := _without_ours(group))
        ]
        if kept or not groups:
            hooks[event] = kept
    for event in CALL_EVENTS + END_EVENTS if command else ():
        hooks.setdefault(event, []).append({"hooks": [{"type": "command", "command": command}]})
    if hooks == before.get("hooks", {}):
        return False
    after = before | {"hooks": hooks}
    if not hooks:
        del after["hooks"]
    _write(path, json.dumps(after, indent=2, ensure_ascii=False) + "\n")
    return True


def _without_ours(group: Any) -> Any:
    """A group of hooks without Tablua's, or None if that was all that it held."""
    hooks = group.get("hooks") if isinstance(group, dict) else None
    if not hooks or not isinstance(hooks, list):
        return group
    others = [
        hook for hook in hooks if not (isinstance(hook, dict) and _OURS.search(str(hook.get("command"))))
    ]
    return group | {"hooks": others} if others else None


def _read(path: Path) -> dict[str, Any]:
    data = path.read_bytes() if path.exists() else b""
    try:
        settings = json.loads(data) if data.strip() else {}
    except ValueError as error:
        raise InputError(
            f"{path} is not JSON ({error}); mend it and try again. It was left as it is"
        ) from None
    found: dict[str, Any] = _typed(path, "the whole file", settings, dict)
    return found


def _typed(path: Path, place: str, value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        wanted = "an object" if kind is dict else "a list"
        raise InputError(f"{path}: {place} is {brief(value)}; make it {wanted}. The file was left as it is")
    return value


def _write(path: Path, text: str) -> None:
    """Whole or not at all, since Claude Code reads the file while it runs."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with drafted(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")
