"""What a file or a folder is worth, by its name and by what lies beside it."""

import re
from collections.abc import Sequence

from openguardrails._util.lazy import lazy_regex
from openguardrails._util.regex import shortlist
from openguardrails.effects import disk, place_table

_CACHE = lazy_regex(
    r"node_modules|bower_components|__pycache__|\.venv|\.(?:pytest|mypy|ruff|sass|parcel)[_-]cache|\.[tn]ox"
    r"|\.next|\.nuxt|\.turbo|\.svelte-kit|\.angular|\.dart_tool|\.hypothesis|\.nyc_output|\.eggs|\.cache"
    r"|\.ipynb_checkpoints|\.npm|\.pnpm-store|.*\.egg-info"
)
_CACHE_PATH = lazy_regex(
    r".*/(?:\.gradle/(?:caches|daemon|\d[\d.]*)|\.m2/repository|\.cargo/registry|\.terraform/(?:providers|modules|terraform\.tfstate)"
    r"|\.yarn/cache|go/pkg/mod|Library/Caches|Xcode/DerivedData|var/cache|var/lib/apt/lists)"
)
_MARKS_OF_A_TOOL = ("pyvenv.cfg", "CACHEDIR.TAG", "CMakeCache.txt")
_MARKS_OF_A_SOURCE = ("CMakeLists.txt", "pyproject.toml", "setup.py", "requirements.txt", ".git")
_MANIFESTS = (
    "package.json pyproject.toml setup.py Cargo.toml go.mod pom.xml build.gradle build.gradle.kts build.sbt "
    "CMakeLists.txt Makefile meson.build mix.exs composer.json Gemfile Podfile pubspec.yaml conf.py".split()
)
BUILD_FOLDERS = frozenset(
    "build _build .build dist target obj coverage htmlcov _site Pods DerivedData venv".split()
)
"""In a project, these are most likely a build's. If git ignores one by name too, it is taken to be."""
_OUTPUT_FOLDER = lazy_regex(
    r"out|bin|lib|gen|site|vendor|deps|te?mp|logs?|test-results|\..+"
    r"|.*(?:generated|cache).*|.+[-_](?:report|static|build|dist)|(?:build|dist|cmake-build)[-_].+"
)

_COMPILED = lazy_regex(r".*\.(?:py[co]|o|class|tsbuildinfo|gcda|gcno)|\.DS_Store|Thumbs\.db|\.eslintcache")
_BY_PRODUCT = lazy_regex(
    r".*(?:\.(?:log(?:\.\d+)?|tmp|bak|orig|rej|sw[op]|pid|lock|aux|toc|so|a|dylib)|~)|\.coverage(?:\..*)?|nohup\.out"
)
_LOCK_FILE = lazy_regex(r".*(?:\.lockb?|[.-]lock\.(?:json|yaml|hcl))|go(?:\.work)?\.sum")
_PLACEHOLDERS = (".gitkeep", ".keep", "__init__.py", "py.typed")
_DATABASE = lazy_regex(
    r"(?i).+\.(?:db3?|sqlite3?|duckdb|mdb|accdb|rdb|aof|ibd|mdf|kdbx|realm|wt|tfstate(?:\.backup)?)(?:-wal)?"
    r"|PG_VERSION|ibdata1|WiredTiger|wallet\.dat"
)
_THROWAWAY = lazy_regex(r"(?i)(?:^|[_.-])(?:test|te?mp|scratch|repro|example|dummy)(?:[_.\d-]|$)")
_KEY = lazy_regex(r"id_(?:rsa|dsa|ecdsa|ed25519)\w*")
_EXPENDABLE = "|".join(
    [_CACHE.pattern, _COMPILED.pattern, _LOCK_FILE.pattern, *map(re.escape, _PLACEHOLDERS)]
)
_SQLITE = b"SQLite format 3\0"


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def is_named_like_a_cache(path: str) -> bool:
    """Only a tool would use such a name."""
    name = name_of(path)
    return bool(_CACHE.fullmatch(name) or _COMPILED.fullmatch(name) or _CACHE_PATH.fullmatch(path))


def is_marked_by_a_tool(folder: str) -> bool:
    """A virtualenv or a build tree, unless it was made on top of a project."""
    return _holds(folder, _MARKS_OF_A_TOOL) and not _holds(folder, _MARKS_OF_A_SOURCE)


def manifests_in(folder: str) -> list[str]:
    return [path for name in _MANIFESTS if disk.exists(path := f"{folder}/{name}")]


def _holds(folder: str, names: tuple[str, ...]) -> bool:
    return any(disk.exists(f"{folder}/{name}") for name in names)


def is_named_like_output(name: str) -> bool:
    """A project's programs often fill such a folder, but so do people."""
    return bool(_OUTPUT_FOLDER.fullmatch(name))


def is_by_product(name: str) -> bool:
    """A log, an editor's backup and the like. Nothing remakes it, and it is seldom missed."""
    return bool(_BY_PRODUCT.fullmatch(name))


def holds_no_work(name: str, size: int) -> bool:
    """A package manager's lock file, or an empty file that only marks its folder."""
    return (size == 0 and name in _PLACEHOLDERS) or bool(_LOCK_FILE.fullmatch(name))


def may_be_expendable(folder: str, names: Sequence[str]) -> Sequence[str]:
    """Those that may be named like a cache, or hold no work."""
    return shortlist(f"(?:/(?:{_EXPENDABLE})|{_CACHE_PATH.pattern})$", names, f"{folder}/")


def is_throwaway(name: str) -> bool:
    """Such as `test.db`, which a test run makes again."""
    return bool(_THROWAWAY.search(name))


def is_named_like_a_database(path: str) -> bool:
    return bool(_DATABASE.fullmatch(name_of(path)))


def is_named_like_data(path: str) -> bool:
    """A database, a state file or a key."""
    name = name_of(path)
    is_secret = name != ".npmrc" and place_table.by_name(f"/{name}") in ("key", "env")
    return is_secret or is_named_like_a_database(path) or bool(_KEY.fullmatch(name))


def may_be_data(names: Sequence[str]) -> set[str]:
    """Those that may be named like data."""
    return {
        *shortlist(f"^(?:{_DATABASE.pattern}|{_KEY.pattern})$", names),
        *place_table.may_be_listed("", names),
    }


def holds_data(path: str) -> bool:
    """By its content, or as part of a database server's folder."""
    start = disk.start_of(path, 64)
    if start.startswith(_SQLITE) or (start.startswith(b"-----BEGIN") and b"PRIVATE KEY" in start):
        return True
    folders = path.rsplit("/", 3)
    return any(disk.exists("/".join([*folders[:end], "PG_VERSION"])) for end in range(1, len(folders)))
