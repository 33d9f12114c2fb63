"""A program's files, read from a folder and written to one, byte for byte."""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple

from tablua.errors import InputError, brief
from tablua.program.syntax import language

MAX_BYTES = 20_000_000
_SECRET = "it may hold secrets"
_SECRETS = (
    *(".env", ".env[._-]*", "*.env", ".envrc", ".flaskenv", ".dev.vars", "*.tfvars", "*.tfstate*"),
    *(".netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".boto", ".s3cfg", ".htpasswd", ".*_history"),
    *(".git-credentials", ".ssh", ".aws", ".kube", ".gnupg", ".secrets", ".secret_key", "secret_key"),
    *("*.pem", "*.key", "*.ppk", "*.p12", "*.pfx", "*.jks", "*.keystore"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*"),
    *("credentials", "credentials.json", "client_secret*.json", "service*account*.json", "token.json"),
    *("secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml"),
)
_SECRET_NAME = re.compile("|".join(map(fnmatch.translate, _SECRETS)))
_SAMPLES = (".example", ".sample", ".template", ".py")
# A key file under any name: the key alone, or the JSON that a cloud service hands out.
_KEY_FILE = re.compile(rb'\s*(\{[^{}]*"private_key": *")?-----BEGIN [A-Z ]*PRIVATE KEY')
VERSION_CONTROL = {".git", ".hg", ".svn"}
GENERATED = {"__pycache__", "node_modules", ".venv", ".tox", ".mypy_cache", ".pytest_cache", ".ruff_cache"}


class File(NamedTuple):
    path: str  # relative, with forward slashes
    data: bytes
    executable: bool = False

    @property
    def text(self) -> str | None:
        """The exact text, with any byte order mark and line ends, or None for a file that is not UTF-8."""
        try:
            return None if b"\0" in self.data else self.data.decode()
        except UnicodeDecodeError:
            return None


class Folder(NamedTuple):
    files: list[File]
    left_out: dict[str, str]  # path: why


def is_secret(path: str) -> bool:
    """Whether a file's name, or a folder's above it, says that it holds keys."""
    *folders, name = path.lower().split("/")
    if "secrets" in folders and not language(name):  # Where Docker Compose keeps passwords, one a file.
        return True
    names = [folder for folder in folders if folder.startswith(".")] + [name]
    return any(_SECRET_NAME.match(name) for name in names if not name.endswith(_SAMPLES))


def is_key_file(file: Path) -> bool:
    """Whether a file, whatever its name, begins as a private key does."""
    with file.open("rb") as data:
        return bool(_KEY_FILE.match(data.read(4096)))


def without_secrets(files: Iterable[File]) -> Folder:
    """`files`, less those whose name or whose first words say that they hold keys."""
    found = Folder([], {})
    for file in files:
        if is_secret(file.path) or _KEY_FILE.match(file.data):
            found.left_out[file.path] = _SECRET
        else:
            found.files.append(file)
    return found


def check_path(path: str) -> None:
    """Refuses a path that is not plainly a file's inside the program's folder, on any system."""
    parts = path.replace("\\", "/").split("/")
    if PureWindowsPath(path).anchor or "\0" in path or {"", ".", ".."} & set(parts):
        raise InputError(f"the path {brief(path)} leads out of the program's folder; make it a relative one")
    if VERSION_CONTROL & {part.lower() for part in parts}:
        raise InputError(f"the path {brief(path)} leads into version control, which is no part of a program")


def read_folder(folder: str | os.PathLike[str], *, skip: Collection[Path] = ()) -> Folder:
    """The files of `folder`, less secrets, links, what tools generate, and the real paths in `skip`."""
    root = Path(folder).resolve()
    if not root.is_dir():
        raise InputError(f"{os.fspath(folder)} is not a folder; give the program's folder, or an .org file")
    found, pending = Folder([], {}), [root]
    while pending:
        for entry in pending.pop().iterdir():
            path = entry.relative_to(root).as_posix()
            if entry in skip or entry.name in VERSION_CONTROL | GENERATED:
                continue
            if why := _left_out(entry, path):
                found.left_out[path] = why
            elif entry.is_dir():
                pending.append(entry)
            else:
                found.files.append(File(path, entry.read_bytes(), bool(entry.stat().st_mode & 0o100)))
    files, keys = without_secrets(sorted(found.files))
    return Folder(files, dict(sorted((found.left_out | keys).items())))


def _left_out(entry: Path, path: str) -> str | None:
    if entry.is_symlink():
        return "a symbolic link"
    try:
        path.encode()
        check_path(path)
    except (UnicodeEncodeError, InputError):
        return "a name that other systems cannot take"
    if entry.is_dir():
        return "a virtual environment" if (entry / "pyvenv.cfg").exists() else None
    if is_secret(path):
        return _SECRET
    if not entry.is_file():
        return "not a regular file"
    return f"over {MAX_BYTES // 1_000_000} MB" if entry.stat().st_size > MAX_BYTES else None


def check_files(files: Collection[File]) -> None:
    """Refuses files that could not all be written inside one folder."""
    taken = {str(folder) for file in files for folder in PurePosixPath(file.path).parents}
    for file in files:
        check_path(file.path)
        if file.path in taken:
            raise InputError(f"the path {brief(file.path)} is used twice in the program; rename one of them")
        taken.add(file.path)


def check_empty(folder: Path, but: Collection[Path] = ()) -> None:
    if folder.is_symlink() and not folder.exists():
        raise InputError(f"{folder} is a link that leads nowhere; name a new or empty folder")
    if folder.exists() and (not folder.is_dir() or set(folder.resolve().iterdir()) - set(but)):
        raise InputError(f"{folder} is not empty, and nothing is overwritten; name a new or empty folder")


def write_folder(files: Collection[File], folder: str | os.PathLike[str]) -> None:
    """Writes `files` into a new or empty folder, having checked every path first."""
    root = Path(folder)
    check_files(files)
    check_empty(root)
    for file in files:
        target = root / file.path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch(0o777 if file.executable else 0o666, exist_ok=False)
        target.write_bytes(file.data)


def texts(files: Iterable[File]) -> dict[str, str]:
    """The text files, by path."""
    return {file.path: text for file in files if (text := file.text) is not None}
