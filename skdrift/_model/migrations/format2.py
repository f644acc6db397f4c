"""From format 2 to format 3."""

from typing import Any

from skdrift._schema.cells import ONE_HOT, Kind


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    """Upgrade the state of any object."""
    if "_rows" in state:  # A tracker.
        state["_dates_as_numbers"] = state.pop("_reads_ticks", False)
    if (template := state.get("_template")) is not None:
        for part in (template, *template.get_params().values()):
            if hasattr(part, "_has_floor"):
                part._has_floor, part.text_features = False, []
    if "_model" not in state:
        return state
    model = dict(state["_model"])
    columns, lagging = dict(model["columns"]), model.pop("snapshots")
    columns["dates_as_numbers"] = columns.pop("reads_ticks")
    columns |= {"texts": [], "declared_texts": []}
    one_hot = dict.fromkeys(columns.pop("one_hot"), Kind(ONE_HOT)._asdict())
    return state | {
        "_model": model
        | {
            # Its parameter has the default, though its columns stay as they are.
            "fixed": model["fixed"] | {"text_features": None if model["learner"]["pooled"] else []},
            "columns": columns | {"kinds": columns["kinds"] | one_hot},
            "learner": _learner(model["learner"]),
            "delay": {
                "rows": lagging.get("delay", 0),
                "copies": list(map(_learner, lagging["learners"])),
                "due": lagging["due"],
            },
            "external": model["outsiders"],
            "recent": {},
            "last_run": (None, 0),
            "split": {"held": [], "sizes": {}},
            "awaited": [],
            "rescaled": None,
        }
    }


def _learner(old: dict[str, Any]) -> dict[str, Any]:
    stream = {name: value for name, value in old["stream"].items() if name != "information"}
    return old | {"external": old["outside"], "stream": stream}
