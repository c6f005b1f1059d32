"""Writing competition.toml, with the user's comments and order kept."""

from pathlib import Path
from typing import Any

import tomlkit
from filelock import FileLock

from foldstack.config import CONFIG_FILE, Config, parse
from foldstack.store.files import STORE_FOLDER, write_text

_COMMENTS = {
    "id": "identifies a row; kept as text",
    "task": "regression, binary, multiclass, ordinal or multilabel",
    "metric": "picks the objective, the scale and the decision",
    "positive": "the class whose probability is predicted",
    "count": "after a change under [folds], run `fold init --refold`",
}

_EXAMPLES = """
# A name from `fold models` is a run already. Declare your own like this:
#
# [features.encoded]
# steps = [{ use = "count" }, { use = "target_encode" }]
#
# [runs.lgbm]
# model = "lightgbm"
# features = "encoded"
# params = { num_leaves = 15 }
#
# [runs.final]
# blend = "greedy"
# inputs = ["lgbm", "ridge"]
"""


def with_settings(text: str | None, sections: dict[str, dict[str, Any]], outdated: list[str]) -> str:
    """The file's text with these [data] and [folds] settings; a new, commented file if `text` is None."""
    document = tomlkit.parse(text or "")
    for name in outdated:
        document.get("data", {}).pop(name, None)
    for section, settings in sections.items():
        table = document.setdefault(section, tomlkit.table())
        for name, value in settings.items():
            single = isinstance(value, list) and len(value) == 1
            if table.get(name) not in (value, value[0] if single else value):
                table[name] = value[0] if single else value
            if text is None and name in _COMMENTS:
                table[name].comment(_COMMENTS[name])
    return tomlkit.dumps(document) + (_EXAMPLES if text is None else "")


def declare(root: Path, **sections: dict[str, dict[str, Any]]) -> None:
    """Add or replace entries, as in `declare(root, runs={"lgbm": {...}})`."""
    with FileLock(root / STORE_FOLDER / "config.lock"):
        document = tomlkit.parse((root / CONFIG_FILE).read_text(encoding="utf-8-sig"))
        for section, entries in sections.items():
            for name, settings in entries.items():
                table = tomlkit.table()
                table.update({key: _inline(value) for key, value in settings.items()})
                document.setdefault(section, tomlkit.table(is_super_table=True))[name] = table
        text = tomlkit.dumps(document)
        parse(Config, tomlkit.parse(text).unwrap(), CONFIG_FILE)
        write_text(root / CONFIG_FILE, text)


def _inline(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(item) for key, item in value.items()})
        return table
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        array = tomlkit.array()
        array.extend(_inline(item) for item in value)
        return array.multiline(True)
    return value
