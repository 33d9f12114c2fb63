"""The kind of a shell command: what it is for, and whether it changes anything."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from tablua.facts.lexer import Simple, simple_commands

# A command line that does several things takes the first of these that it does.
KINDS = ("submit", "edit", "test", "install", "run", "wait", "git", "search", "read", "shell")

_PROGRAMS = {
    "edit": "apply_patch applypatch patch mv cp ed black isort autopep8 rustfmt set-content add-content "
    "move-item copy-item",
    "tidy": "rm rmdir mkdir touch ln chmod chown truncate unzip new-item remove-item",
    "test": "pytest py.test unittest nosetests nose2 tox nox trial behave doctest jest vitest mocha ava "
    "rspec phpunit ctest gotestsum bats",
    "run": "python pypy node deno bun tsx ts-node ruby perl php java bash sh zsh make cmake ninja gcc g++ cc "
    "clang rustc javac tsc mypy pyright ruff flake8 pylint eslint prettier gofmt sphinx-build",
    "wait": "sleep wait watch start-sleep",
    "search": "grep egrep fgrep rg ag ack find fd ls tree which whereis locate dir select-string "
    "get-childitem",
    "read": "cat sed awk head tail nl wc less more bat diff cmp stat file jq xxd od hexdump get-content",
}
_KIND_OF = {program: kind for kind, names in _PROGRAMS.items() for program in names.split()}

# Programs that run the rest of their line, alone or after a word of their own.
_WRAPPERS = {"sudo", "env", "time", "timeout", "nice", "nohup", "exec", "xargs", "xvfb-run", "stdbuf"}
_WRAPPERS |= {"npx", "bunx", "uvx", "if", "then", "elif", "else", "do", "while", "until", "!", "{"}
_RUNNERS = {"uv", "poetry", "pipenv", "pdm", "hatch", "conda", "pixi", "coverage", "bundle", "pipx"}
_OPTIONS_WITH_VALUES = {"-n", "-u", "-s", "-k", "-I", "-P", "-C", "-c", "--with", "--python", "--extra"}
_OPTIONS_WITH_VALUES |= {"--group", "--project", "--directory", "--prefix", "--filter", "--name"}

# Programs whose first word says what they do: `cargo test`, `npm install`, `make check`.
_BUILDERS = {"npm", "pnpm", "yarn", "bun", "deno", "cargo", "go", "make", "just", "mvn", "mvnw", "gradle"}
_BUILDERS |= {"gradlew", "dotnet", "mix", "swift", "rake", "bazel", "playwright", "hatch"}
_INSTALLERS = {"pip", "uv", "poetry", "pipenv", "conda", "mamba", "apt", "apt-get", "apk", "brew", "gem"}
_INSTALLING = {"install", "uninstall", "i", "ci", "add", "remove", "sync", "get"}
_GIT_CHANGES = {"checkout", "switch", "restore", "reset", "revert", "stash", "merge", "rebase", "pull", "am"}
_GIT_CHANGES |= {"cherry-pick", "clean", "rm", "mv"}
_EDITING_VERBS = {("git", "apply"), ("ruff", "format"), ("cargo", "fmt"), ("go", "fmt")}
# These say nothing of what a line is for.
_GLUE = {"", "cd", "pwd", "echo", "printf", "export", "source", ".", "set", "true", "for", "done", "fi", "}"}
_GLUE |= {"sort", "uniq", "cut", "tr", "tee"}
_PRINTERS = {"cat", "echo", "printf", "sed", "awk", "head", "tail", "jq", "tee", ""}
_SCRIPT_WRITES = (".write_text(", ".write_bytes(", "writeFileSync(")
_MAX_NESTING = 4


def read_command(line: str) -> tuple[set[str], bool]:
    """The kinds of thing that a command line does, and whether it changes files."""
    kinds, changing = set(), False
    for kind, changes in _parts(line, _MAX_NESTING):
        kinds.add(kind)
        changing = changing or changes
    # `rm old.py` is an edit, but `rm -rf build && make` only clears the way for a run.
    if "tidy" in kinds and kinds.isdisjoint(("test", "run")):
        kinds.add("edit")
        changing = True
    return kinds - {"tidy"} or {"shell"}, changing


def _parts(line: str, depth: int) -> Iterator[tuple[str, bool]]:
    source = ""  # the first program of the pipeline
    for command in simple_commands(line):
        program, args = _unwrap(command.words)
        source = source if command.piped else program
        nested = depth and program in ("bash", "sh", "zsh")
        if nested and (script := _inline_script(args, command, "-c", "-lc", "-ec")):
            yield from _parts(script, depth - 1)
        elif _edits(program, args, command, source):
            yield "edit", True
        elif kind := _kind(program, args):
            yield kind, kind == "install" or (program == "git" and _changes_tree(args))


def _unwrap(words: list[str]) -> tuple[str, list[str]]:
    """The program that really runs and its arguments, past `X=1`, `timeout 60`, `uv run` and `python -m`."""
    i = 0
    while i < len(words):
        word, following = words[i], words[i + 1 : i + 2]
        program = _program(word)
        if word in _OPTIONS_WITH_VALUES or (program in _RUNNERS and following in (["run"], ["exec"])):
            i += 2
        elif program in _WRAPPERS or "=" in word or word[:1] in "-0123456789":
            i += 1
        elif program in ("python", "pypy") and "-m" in words[i + 1 : i + 4]:
            i = words.index("-m", i) + 1
            if words[i : i + 1] and words[i] not in _KIND_OF and words[i] not in ("pip", "coverage"):
                return program, words[i:]
        else:
            return program, words[i + 1 :]
    return "", []


def _program(word: str) -> str:
    name = word.rpartition("/")[2].lower().removesuffix(".exe")
    if name == "test" and "/" in word:
        return "run_tests"  # a project's own script, such as bin/test, and not the shell's `test -f`
    bare = name.rstrip("0123456789.")
    return bare if bare in ("python", "pypy", "pip") else name


def _operands(args: list[str]) -> list[str]:
    """The first few arguments that are not options."""
    pairs = zip(["", *args], args[:12], strict=False)
    return [arg for before, arg in pairs if arg[:1] not in "-+" and before not in _OPTIONS_WITH_VALUES]


def _inline_script(args: list[str], command: Simple, *flags: str) -> str:
    """The code that an interpreter is given on its command line, or in a here-document."""
    flagged = (script for flag, script in pairwise(args) if flag in flags)
    return next(flagged, command.heredoc)


def _edits(program: str, args: list[str], command: Simple, source: str) -> bool:
    # `echo text | tee file` writes a file, but `pytest | tee log` only keeps a log.
    if source in _PRINTERS and (command.writes or program == "tee") and program in _PRINTERS:
        return True
    if program in ("sed", "perl"):
        return any(re.match(r"-[npErz0]{0,4}i|--in-place", arg) for arg in args)
    if program in ("python", "node"):
        return _script_writes(_inline_script(args, command, "-c", "-e"))
    if program == "find":
        return "-delete" in args or ("-exec" in args and ("rm" in args or ("sed" in args and "-i" in args)))
    if "--check" in args or "--diff" in args or "--dry-run" in args:
        return False
    if (program, *_operands(args)[:1]) in _EDITING_VERBS:
        return True
    if program in ("ruff", "eslint", "prettier", "gofmt"):
        return "--fix" in args or "--write" in args or "-w" in args
    return _KIND_OF.get(program) == "edit"


def _script_writes(script: str) -> bool:
    if any(call in script for call in _SCRIPT_WRITES):
        return True
    return "open(" in script and bool(re.search(r"""open\([^\n]{1,200}?, ?(mode=)?['"][wa]b?['"]""", script))


def _kind(program: str, args: list[str]) -> str:
    operands = _operands(args)
    verb = operands[0] if operands else ""
    if program == "echo" and verb.startswith(("COMPLETE_TASK_AND_SUBMIT", "MINI_SWE_AGENT_FINAL_OUTPUT")):
        return "submit"
    if program in _GLUE:
        return ""
    if program in _BUILDERS and _names_tests(program, operands):
        return "test"
    if program in _BUILDERS | _INSTALLERS and (verb in _INSTALLING or operands[:2] == ["pip", "install"]):
        return "install"
    if _waits(program, args):
        return "wait"
    if program in ("git", "gh"):
        return "search" if verb in ("grep", "ls-files") else "git"
    runs = program in _BUILDERS or program.endswith((".py", ".sh"))
    kind = _KIND_OF.get(program, "run" if runs else "shell")
    if kind in ("run", "shell") and _runs_test_script(program, args, operands):
        return "test"
    return "run" if kind == "edit" else kind  # an editor that got here was only checking


def _names_tests(builder: str, operands: list[str]) -> bool:
    if builder == "make" and "check" in operands:
        return True
    if operands[:1] == ["t"] or operands[:1] == ["nextest"]:
        return True
    # Maven and its like take a list of goals; the rest take one, perhaps after `run`.
    many = builder in ("make", "mvn", "mvnw", "gradle", "gradlew") or operands[:1] in (["run"], ["exec"])
    goals = operands[: 3 if many else 1]
    return any(re.match(r"(tests?|jest|vitest)($|[:_-])", goal) for goal in goals)


def _runs_test_script(program: str, args: list[str], operands: list[str]) -> bool:
    interpreted = program in ("python", "pypy", "bash", "sh", "node") and operands
    script, rest = (_program(operands[0]), operands[1:]) if interpreted else (program, operands)
    if script in ("manage.py", "setup.py", "django", "django-admin"):
        return rest[:1] == ["test"]
    if program == "node" and "--test" in args:
        return True
    return script.replace("_", "").replace("-", "").partition(".")[0] in ("runtests", "runtest", "jest")


def _waits(program: str, args: list[str]) -> bool:
    if program == "tail":
        return "-f" in args or "-F" in args
    if program in ("kubectl", "docker"):
        return args[:1] == ["wait"] or args[:2] == ["rollout", "status"]
    return program == "gh" and args[:2] in (["run", "watch"], ["pr", "checks"])


def _changes_tree(args: list[str]) -> bool:
    operands = _operands(args)
    if operands[:2] in (["stash", "list"], ["stash", "show"]) or "-b" in args:
        return False
    return bool(operands) and operands[0] in _GIT_CHANGES
