"""One run in words: what `fold show` and `stack` print."""

import json
from importlib import metadata

from foldstack.config import PREDICTION
from foldstack.report.table import Rows, cell
from foldstack.store.runs import Manifest, Version

_MOST_LINES = 20


def stack_weights(manifest: Manifest) -> dict[str, float]:
    """A blend's weights. For a meta model, each input's share of the importance."""
    if "weights" in manifest.details:
        return dict(manifest.details["weights"])
    importance = manifest.details.get("importance", {}).items()
    return {
        label: sum(share for column, share in importance if f"{column}:".startswith(f"{PREDICTION}{label}:"))
        for label in manifest.inputs
    }


def stack_text(manifest: Manifest) -> str:
    details, weights = manifest.details, stack_weights(manifest)
    method = details.get("method") or f"meta model {manifest.recipe['model']}"
    used = sorted(((name, weight) for name, weight in weights.items() if weight), key=lambda item: -abs(item[1]))
    heading = "weight" if manifest.blend else "importance"
    shown = str(Rows({"input": name, heading: weight} for name, weight in used[:_MOST_LINES]))
    scores = [
        {"": f"{manifest.name} ({method})", manifest.metric: manifest.score},
        {"": f"best single ({details['best_single_name']})", manifest.metric: details["best_single"]},
        {"": "plain mean", manifest.metric: details["mean"]},
    ]
    comparison = [
        {
            "method": row["method"],
            "cross-fitted": row["score"],
            "paired error": row["error"],
            "": "chosen" if row["method"] == method else "no gain on the first folds" if row["score"] is None else "",
        }
        for row in details.get("comparison", [])
    ]
    blocks = [
        str(Rows(comparison)),
        shown + (f"\nand {len(used) - _MOST_LINES} more" if len(used) > _MOST_LINES else ""),
        (
            f"{Rows(scores)}\ngain over the best single run: "
            f"{cell(details['gain'])} with a standard error of {cell(details['gain_error'])}"
        ),
    ]
    return "\n\n".join(filter(None, blocks))


def _library(name: str, recorded: str) -> str:
    try:
        now = metadata.version("scikit-learn" if name == "sklearn" else name)
    except metadata.PackageNotFoundError:
        now = recorded
    return f"{name} {recorded}" + (f" (now {now})" if now != recorded else "")


def run_text(version: Version, state: str, versions: list[Version]) -> str:
    manifest, extra = version.manifest, version.manifest.details.get("extra")
    facts = {
        "run": version.reference,
        "state": state or "fresh",
        "level": manifest.level,
        manifest.metric: f"{cell(manifest.score)} on {manifest.rows:,} rows",
        "folds": cell([score if score is not None else "-" for score in manifest.fold_scores]),
        "holdout": manifest.holdout,
        "decision": manifest.rule and json.dumps(manifest.rule),
        "extra": extra and f"{extra['rows']:,} rows, of which the folds used {cell(extra['used'])}",
        "seconds": f"{manifest.seconds:.1f}",
        "rounds": " ".join("/".join(map(str, rounds)) for rounds in manifest.rounds),
        "recipe": json.dumps(manifest.recipe, ensure_ascii=False, default=str)[:600],
        "steps": manifest.steps and json.dumps(manifest.steps, ensure_ascii=False),
        "params": manifest.params
        and json.dumps({key: value for key, value in manifest.params.items() if value is not None}),
        "libraries": ", ".join(_library(*item) for item in manifest.libraries.items()),
        "created": manifest.created,
    }
    importance = list(manifest.details.get("importance", {}).items())[:_MOST_LINES]
    blocks = [
        "\n".join(f"{name:<10} {cell(value)}" for name, value in facts.items() if value not in (None, "", [], {})),
        stack_text(manifest) if "best_single" in manifest.details else "",
        str(Rows({"feature": name, "importance": share} for name, share in importance)) if manifest.level == 1 else "",
        str(
            Rows(
                {"other versions": v.reference, "score": v.manifest.score, "created": v.manifest.created}
                for v in versions
                if v != version
            )
        ),
    ]
    return "\n\n".join(filter(None, blocks))
