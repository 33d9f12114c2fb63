"""Three working apps, as a writer would leave them."""

from pathlib import Path

from tablua.agent.build.scaffold import scaffold
from tablua.program.files import File, read_folder, texts

NAMES = ("plants", "books", "expenses")


def written(name):
    return texts(read_folder(Path(__file__).parent / "apps" / name).files)


def whole(name):
    return {**scaffold(), **written(name)}


def as_files(by_path):
    return [File(path, text.encode()) for path, text in sorted(by_path.items())]


def reply(by_path, *paths, old="", new=""):
    """A writer's reply with these files, in which `old` has become `new`."""
    return "\n".join(f"{path}\n```\n{by_path[path].replace(old, new)}```" for path in paths)
