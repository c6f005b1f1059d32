"""The user's own Python: finding it, hashing it, loading it, and sending it to other processes.

Local modules are imported from source text held in memory. So the text that is hashed is the text that runs,
no bytecode cache can serve an older version, and a worker or a saved model needs no access to the files.
"""

import ast
import importlib
import importlib.abc
import importlib.util
import inspect
import io
import linecache
import pickle
import sys
import sysconfig
from collections.abc import Iterator
from functools import reduce
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from foldstack.errors import FoldstackError, unknown


class Source(NamedTuple):
    path: str
    text: str


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self) -> None:
        self.sources: dict[str, Source] = {}

    def install(self, sources: dict[str, Source], exact: bool = True) -> None:
        """`exact` also replaces a module that Python imported itself, since its file may have changed since."""
        changed = any(self.sources.get(name, source) != source for name, source in sources.items())
        loaders = [getattr(sys.modules[name], "__loader__", None) for name in sources if name in sys.modules]
        if changed or (exact and any(loader is not self for loader in loaders)):
            for name in self.sources | sources:  # any of them may hold a name from the changed module
                sys.modules.pop(name, None)
        self.sources.update(sources)
        if sources and self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if fullname not in self.sources:
            return None
        return ModuleSpec(fullname, self, is_package=self.sources[fullname].path.endswith("__init__.py"))

    def exec_module(self, module: ModuleType) -> None:
        path, text = self.sources[module.__name__]
        module.__file__ = path
        linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
        exec(compile(text, path, "exec"), module.__dict__)


_importer = _Importer()


def _local_file(folder: Path, module: str) -> Path | None:
    base = folder.joinpath(*module.split("."))
    if base.with_suffix(".py").is_file():
        return base.with_suffix(".py")
    is_package = (base / "__init__.py").is_file() or (any(base.glob("*.py")) and not _is_installed(module))
    return base / "__init__.py" if is_package else None


def _is_installed(module: str) -> bool:
    top = module.partition(".")[0]
    spec = None if top in _importer.sources else importlib.util.find_spec(top)
    return spec is not None and spec.origin is not None


def _imported_names(source: Source, module: str) -> Iterator[str]:
    try:
        tree = ast.parse(source.text, source.path)
    except SyntaxError as error:
        raise FoldstackError(f"{source.path}, line {error.lineno}: {error.msg}. Mend that line.") from None
    package = module.split(".") if source.path.endswith("__init__.py") else module.split(".")[:-1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package[: len(package) - node.level + 1] if node.level else []
            base = [*parents, *filter(None, [node.module])]
            yield from (".".join([*base, alias.name]) for alias in node.names)


def _collect(folder: Path, name: str, found: dict[str, Source]) -> None:
    """Add the module `name`, its parents and all that they import, as far as they lie in `folder`."""
    parts = name.split(".")
    for module in (".".join(parts[: depth + 1]) for depth in range(len(parts))):
        if module in found:
            continue
        if module in sys.stdlib_module_names or (path := _local_file(folder, module)) is None:
            return
        _add(folder, module, path, found)


def _add(folder: Path, module: str, path: Path, found: dict[str, Source]) -> None:
    try:
        found[module] = Source(str(path), importlib.util.decode_source(path.read_bytes()) if path.is_file() else "")
    except (UnicodeDecodeError, SyntaxError):
        raise FoldstackError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    for name in _imported_names(found[module], module):
        _collect(folder, name, found)


def _locate(root: Path, place: str) -> tuple[str, dict[str, Source]]:
    """The module that `place` names, and the sources of the user's modules that it needs."""
    found: dict[str, Source] = {}
    if not place.endswith(".py"):
        _collect(root if _local_file(root, place) else _editable_folder(place) or root, place, found)
        return place, found
    path = root / place
    if not path.is_file():
        raise FoldstackError(f"The code file {place} does not exist. Paths start at the competition's folder.")
    module = path.stem if path.stem.isidentifier() and path.stem not in sys.stdlib_module_names else None
    module = module or f"user_{path.stem.replace('.', '_')}"
    _add(path.parent, module, path, found)
    return module, found


def _editable_folder(module: str) -> Path | None:
    """Where a package lies that is importable but is no installed library, and so may be edited."""
    top = module.partition(".")[0]
    spec = importlib.machinery.PathFinder.find_spec(top) if top != "foldstack" else None
    if spec is None or spec.origin is None or _is_library(spec.origin):
        return None
    return Path(spec.origin).parents[1 if spec.submodule_search_locations else 0]


def _is_library(path: str) -> bool:
    return "-packages" in path or path.startswith(sysconfig.get_path("stdlib"))


def texts(root: Path, reference: str) -> dict[str, str]:
    """All of the user's source behind "file.py:name" or "package.module:name". Runs none of it."""
    place = reference.rpartition(":")[0] or reference
    return {module: source.text for module, source in _locate(root, place)[1].items()}


def text_of(thing: Any) -> str:
    """The source behind a live class or function, for one that no reference names."""
    owner = thing if inspect.isclass(thing) or inspect.isfunction(thing) else type(thing)
    if source := _importer.sources.get(owner.__module__):
        return repr(texts(Path(source.path).parent, Path(source.path).name))
    path = getattr(sys.modules.get(owner.__module__), "__file__", None)
    if path and Path(path).is_file():
        return "" if _is_library(path) else Path(path).read_text(encoding="utf-8")
    members = vars(owner).values() if inspect.isclass(owner) else [owner]  # a notebook's cell has no file
    return repr([_code_text(member.__code__) for member in members if inspect.isfunction(member)])


def _code_text(code: Any) -> list[object]:
    constants = [_code_text(value) if inspect.iscode(value) else value for value in code.co_consts]
    return [code.co_code, code.co_names, constants]


def load_module(root: Path, place: str) -> ModuleType:
    module, sources = _locate(root, place)
    _importer.install(sources)
    try:
        return importlib.import_module(module)
    except FoldstackError:
        raise
    except Exception as error:
        raise FoldstackError(f"Importing {place} failed with {type(error).__name__}: {error}") from error


def load(root: Path, reference: str) -> Any:
    place, _, name = reference.rpartition(":")
    module = load_module(root, place)
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        raise unknown(f"name in {place}:", name, (n for n in dir(module) if not n.startswith("_"))) from None


def freeze(thing: object) -> tuple[bytes, list[Any]]:
    """Like `dumps` for a script's object, with the user's modules that it refers to; and what identifies it."""
    import cloudpickle

    sources: dict[str, Source] = {}

    def note(part: Any) -> Any:
        name = getattr(part, "__module__", None) if inspect.isclass(part) or inspect.isfunction(part) else None
        name = part.__name__ if inspect.ismodule(part) else name
        path = getattr(sys.modules.get(name or ""), "__file__", None)
        if name and path and name.partition(".")[0] not in ("__main__", "foldstack") and not _is_library(path):
            _collect(Path(path).parents[name.count(".") + path.endswith("__init__.py")], name, sources)
        return None

    pickler = type("Noting", (cloudpickle.Pickler,), {"persistent_id": staticmethod(note)})(buffer := io.BytesIO())
    pickler.dump(thing)
    return pickle.dumps((sources, buffer.getvalue())), [
        buffer.getvalue(),
        {name: source.text for name, source in sources.items()},
    ]


def dumps(thing: object) -> bytes:
    """Pickle `thing` together with the user's modules that it may refer to."""
    import cloudpickle

    return pickle.dumps((_importer.sources, cloudpickle.dumps(thing)))


def loads(payload: bytes, exact: bool = True) -> Any:
    sources, inner = pickle.loads(payload)
    _importer.install(sources, exact)
    return pickle.loads(inner)
