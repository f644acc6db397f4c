"""From format 1, whose arrays had numbered rows, to format 2.

The upgraded model predicts what it did. Experts that have been added since start from their
priors, and the pool gets a say once it has earned one.
"""

from typing import Any

import numpy as np

from skdrift._experts.gaussian import pack

_LEDGER = (
    *("standardize", "fit_intercept", "sparse", "balanced", "n_rows", "dimension"),
    *("mean_weight", "typical_weight", "error_rate"),
)
_COLUMNS = ("size", "mean", "deviation", "previous", "resolution", "present", "anchor", "calm")
_TRACKERS = ("length", "norm", "error", "noise")
_MEMBER_FIELDS = (
    *("prior", "intercept_prior", "drift", "forgetting", "min_noise", "max_noise", "noise"),
    *("weight", "restarted", "mean_weight", "mean_flipped", "mean_squared_step"),
    *("mean_squared_score", "score_variance"),
)
_WATCH = (
    *("clock", "surprise", "reference", "hedge", "evidence", "onset", "settled", "challenger"),
    "n_changes",
)
_MEMBERS = (
    *("very fast drift", "swinging intercept", "fast drift", "drift and noise", "slow drift"),
    *("overlapping classes", "any noise", "restarting 1", "restarting 2"),
)
_ADDED_MEMBERS = ("calm", "less calm")


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    """Upgrade the state of any object."""
    if "_rows" in state:  # A tracker.
        state["_reads_ticks"] = True
    if "covariance" in state:  # A DriftClassifier, whose labels were never taken to be late.
        state["delay"] = 0
    if "_learner" not in state:
        return state
    old, codes = state.pop("_learner"), state.pop("_codes")
    learner = _learner(old)
    n_numbers, stream = learner["layout"]["n_numbers"], learner["stream"]
    fixed = {name: bool(stream[name][0]) for name in ("standardize", "fit_intercept")}
    fixed |= {"covariance": old["covariance"]} if "covariance" in old else {}
    columns = {
        "declared": [],
        "notes_gaps": False,
        "started": bool(stream["n_rows"][0]),
        "numbers": n_numbers,
        "n_numbers": n_numbers,
        **{name: {} for name in ("kinds", "categories", "one_hot")},
        "unsettled": [],
        "gaps": [],
        "table": None,
        "reads_ticks": True,
    }
    if "_vocabulary" in state:
        del state["_template"]
        features = state.pop("_vocabulary")
        columns["numbers"] = [key if text is None else (key, "=", text) for key, text in features]
        for key, text in features:
            if text is not None:
                columns["one_hot"].setdefault(key, []).append((key, "=", text))
        classes = {"ordered": False, "listed": np.fromiter(codes, object, len(codes))}
    else:
        listed, declared = state["classes_"], state.pop("_declared")
        classes = {"ordered": True, "listed": listed, "declared": declared}
    names = state.get("feature_names_in_")
    state["_model"] = {
        "fixed": fixed | {"categorical_features": [], "estimators": []},
        "names": None if names is None else names.tolist(),
        "columns": columns,
        "classes": classes | {"codes": codes},
        "learner": learner,
        "snapshots": {"learners": [], "due": 0},
        "outsiders": [],
    }
    return state


def _learner(old: dict[str, Any]) -> dict[str, Any]:
    stream = dict(zip(_LEDGER, old["ledger"][:, None], strict=True))
    scaler = dict(zip(_COLUMNS, old["columns"], strict=True))
    sparse, n_rows = bool(stream["sparse"][0]), stream["n_rows"][0]
    # Both kinds have the weights' axis first here, and the intercept's weight first on it.
    weights = old["directions"].T if "directions" in old else old["beliefs"]
    weights = weights if sparse or weights.ndim == 2 else np.moveaxis(weights, -1, 0)
    n_inputs, seen = len(weights) - 1, np.empty(0, np.int64)
    if sparse:
        used = weights[1:, int("beliefs" in old) :].any(axis=1)
        seen = np.flatnonzero(used | (scaler["present"] > 0) if stream["standardize"][0] else used)
        weights = np.insert(weights[np.append(0, seen + 1)], 1, 0.0, axis=0)
        scaler = {name: np.append(0, a[seen]) for name, a in scaler.items() if len(a)}
        if scaler:
            scaler["last_row"] = np.append(0, np.full(len(seen), n_rows))
            scaler["interval"] = np.minimum(n_rows / scaler["present"].clip(1), 4)
            scaler["usual"] = (scaler["present"] >= 0.95 * n_rows) & (scaler["present"] > 0)
    learner = {
        "stream": stream | {"n_slots": [len(seen) + 2]},
        "class_shares": old["shares"],
        "seen": seen,
        "slot_of": np.arange(len(seen)) + 2,
        "scaler": scaler,
        "outside": (),
        "layout": {"n_numbers": n_inputs},
    }
    if "directions" in old:
        return learner | {"pooled": False, "experts": [_perceptron(old, weights)]}
    watch = dict(zip(_WATCH, old["watch"][:, None], strict=False))
    frequencies = {"kind": "frequencies", "options": {}, "state": {}}
    detector = {
        "summary": {name: watch[name] for name in ("n_changes", "settled", "hedge")},
        "changes": old["watch"][len(_WATCH) :],
        "counts": old["classes"][:, -1],
    }
    return learner | {
        "pooled": True,
        "experts": [
            _filters(old, weights, watch, scaler, sparse),
            *[frequencies] * int(stream["fit_intercept"][0]),
        ],
        "mixing": {"pool": {"average": np.array([0.0, 1.0, 0.0])}, "detector": detector},
    }


def _perceptron(old: dict[str, Any], weights: np.ndarray) -> dict[str, Any]:
    omega, order, learns_noise = old["settings"][:3].tolist()
    options = {"omega": omega, "order": int(order), "noise": None if learns_noise else 0.0}
    state = {"directions": weights.T, "heads": dict(zip(_TRACKERS, old["trackers"].T, strict=True))}
    return {"kind": "perceptron", "options": options | {"rule": old["rule"]}, "state": state}


def _filters(
    old: dict[str, Any], weights: np.ndarray, watch: dict, scaler: dict, sparse: bool
) -> dict[str, Any]:
    members = dict(zip(_MEMBER_FIELDS, old["members"], strict=True))
    members["clock"] = watch["clock"].repeat(len(_MEMBERS))
    members["weight"] = np.append(members["weight"], np.zeros(len(_ADDED_MEMBERS)))
    state: dict[str, Any] = {"members": members, "mixture": {"surprise": watch["surprise"]}}
    state["counts"] = old["classes"][:, -1]
    if sparse:
        stored = weights[:, 1:].reshape(len(weights), -1, len(_MEMBERS), 2)
        state["means"], state["reductions"] = stored.transpose(3, 1, 0, 2)
        state["stamps"] = weights[:, :1].repeat(len(_MEMBERS), axis=1)
        state["magnitudes"] = np.append(0, scaler["present"]) if scaler else np.ones(len(weights))
    else:
        beliefs = old["beliefs"]
        state["means"], reductions = beliefs[:, :, 0], beliefs[:, :, 1:]
        state["reductions"] = reductions[:, :, 0] if reductions.shape[2] == 1 else pack(reductions)
        state["fades"] = old["classes"][: len(beliefs), :-1]
        state["magnitudes"] = np.full(len(weights), 0.8)  # That of a standard normal.
    options = {"covariance": old["covariance"], "members": _MEMBERS + _ADDED_MEMBERS, "rank": 0}
    return {"kind": "filters", "options": options, "state": state}
