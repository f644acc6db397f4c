"""Columns that are added, dropped and renamed while an estimator goes on learning."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

from sklearn.base import clone

from skdrift._estimators.compiled import CompiledEstimator, settings_of
from skdrift._model.settings import positions
from skdrift._schema.names import changed_names

_NAMING = "categorical_features", "text_features", "series", "time"


class ChangingEstimator(CompiledEstimator):
    """An estimator whose columns can change."""

    def change_columns(
        self,
        *,
        add: Iterable[str] = (),
        drop: Iterable[str] = (),
        rename: Mapping[str, str] | None = None,
    ) -> Self:
        """Take frames with other columns from now on, in any order, and keep what has been learnt.

        Parameters that name a column are brought up to date. A bad request changes nothing.

        Parameters
        ----------
        add : list of str, default=()
            New columns, which count as missing in all earlier rows. To have one read as a category
            or as text, first add its name to `categorical_features` or `text_features`.
        drop : list of str, default=()
            Columns that count as missing from now on.
        rename : dict, default=None
            The new name for each old one.

        Returns
        -------
        self
            The estimator. Its ``feature_names_in_`` lists the kept columns, and then the new ones.
        """
        with self._fitted_model().writing, self._model.lock:
            if "feature_names_in_" not in vars(self):
                raise ValueError("change_columns needs a model of frames with strings as names.")
            old, rename = self.feature_names_in_.tolist(), dict(rename or {})
            drop = [drop] if isinstance(drop, str) else list(drop)
            new = changed_names(old, add=add, drop=drop, rename=rename)
            renamed = {name: None if name in drop else rename.get(name, name) for name in old}
            model, added = self._model, new[len(old) - len(set(drop)) :]
            names: list[Any] = [name and renamed[name] for name in model.names or ()] + added
            if needed := [name for name in drop if model.is_needed(name)]:
                raise ValueError(
                    f"{needed[0]!r} cannot be dropped: it is the series' key or time, or your own "
                    f"`estimators` read it. Call fit to start again without it."
                )
            parameters = self._naming(renamed)
            settings = settings_of(clone(self).set_params(**parameters))
            if settings.names_time:
                positions("time", [settings.time], new, len(new))
            fixed = {name: settings.fixed[name] for name in _NAMING if name in model.settings.fixed}
            model.change_columns(names, settings)
            model.settings = replace(model.settings, fixed={**model.settings.fixed, **fixed})
            self.set_params(**parameters)._record_columns(len(new), new)
        return self

    def _naming(self, renamed: dict[str, str | None]) -> dict[str, Any]:
        """Return the parameters that name columns, with the new names and without the dropped."""
        settings, old = self._settings(), list(renamed)

        def updated(parameter: str, entries: Any) -> list[Hashable]:
            if not all(isinstance(entry, str) for entry in entries):
                new = [entry for entry in entries if isinstance(entry, str) and entry not in old]
                known = [entry for entry in entries if entry not in new]
                entries = [old[j] for j in positions(parameter, known, old, len(old))] + new
            return [name for name in (renamed.get(each, each) for each in entries) if name]

        found: dict[str, Any] = {
            name: updated(name, entries)
            for name in _NAMING[:-1]
            if (entries := getattr(settings, name))
        }
        if settings.names_time:
            if not (times := updated("time", [settings.time])):
                raise ValueError(f"{settings.time!r} is the time. Set `time` before dropping it.")
            found["time"] = times[0]
        return found
