"""From format 3 to format 4."""

from typing import Any

import numpy as np

_MIN_REMEMBERED = 16  # The rows of a shorter call had no hashes kept.


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    """Upgrade the state of any object."""
    if "_account" in state:  # A ledger.
        records = state["_account"]["book"]["records"]
        records["arrays"] = _renamed(records["arrays"], proba="forecasts")
    if "_model" not in state:
        return state
    model = dict(state["_model"])
    delay, (label, length) = model.pop("delay"), model.pop("last_run")
    is_auto, held = delay["rows"] == "auto", model["split"]["held"]
    # Calls that were held back are learnt before the next, and must not seem copies of themselves.
    sizes = [len(call["targets"]["weights"]) for call in held]
    hashes = model.pop("recent").get("hashes", np.empty(0, np.uint64))
    hashes = hashes[: max(len(hashes) - sum(n for n in sizes if n >= _MIN_REMEMBERED), 0)]
    model |= {
        "is_auto": is_auto,
        "columns": _columns(model["columns"]),
        "learner": _learner(model["learner"]),
        "awaited": _awaited(model.get("awaited", [])),
        "snapshots": {
            "delay": 0 if is_auto else delay["rows"],
            "learners": list(map(_learner, delay["copies"])),
            "due": delay["due"],
        },
        "past": {"hashes": hashes, "runs": ((label, length),) * bool(length)},
        "split": {},
        "backlog": list(map(_batch, held, sizes)),
    }
    return state | {"_model": model}


def _renamed(fields: dict[str, Any], **names: str) -> dict[str, Any]:
    return {names.get(name, name): value for name, value in fields.items()}


def _columns(old: dict[str, Any]) -> dict[str, Any]:
    categories = {}
    for key, levels in old["categories"].items():
        latest = [] if levels.get("is_text") else list(levels["codes"])
        n_codes = len(levels["codes"]) + len(levels["free"])
        categories[key] = levels | {"n_codes": n_codes, "latest": latest}
    return old | {"categories": categories}


def _learner(old: dict[str, Any]) -> dict[str, Any]:
    names = {"window": {"codes": "targets"}, "forest": {"shares": "fitted"}}
    names["boosting"] = {"odds": "totals"}
    experts = []
    for expert in old["experts"]:
        state = expert["state"]
        renamed = {part: _renamed(state[part], **names[part]) for part in names.keys() & state}
        experts.append(expert | {"state": state | renamed})
    stream, pool = old["stream"], old.get("mixing", {}).get("pool", {})
    if "record" in pool:  # Quantiles were kept above 0 if that was the least target recorded.
        targets = pool["record"]["target"][: np.sum(pool.get("n_recorded", 0))]
        stream = stream | {"is_never_negative": [len(targets) and min(targets) == 0]}
    return old | {"experts": experts, "stream": stream}


def _batch(old: dict[str, Any], n_rows: int) -> dict[str, Any]:
    external = old["proba"] if len(old["proba"]) else None
    parts = {"block": old["block"], "targets": old["targets"], "times": np.empty((n_rows, 0))}
    return parts | {"external": external}


def _awaited(entries: list[tuple[int, int, np.ndarray]]) -> dict[str, Any]:
    """The forecasts had the shapes of their own day. Those of other experts were of no use."""
    if not entries:
        return {}
    entries = sorted(entries, key=lambda entry: entry[1])
    n_experts, n_outputs = entries[-1][2].shape
    keys, n_learnt, forecasts = zip(*(e for e in entries if len(e[2]) == n_experts), strict=True)
    padded = [np.pad(each, [(0, 0), (0, n_outputs - each.shape[1])]) for each in forecasts]
    return {"keys": keys, "n_learnt": n_learnt, "forecasts": padded}
