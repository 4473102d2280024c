"""`save` and `load`. The file is a ZIP archive, whose checksums detect corruption."""

import io
import os
import warnings
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar
from zipfile import BadZipFile, ZipFile

import numpy as np
from pydantic import Field, JsonValue
from pydantic_core import to_jsonable_python
from sklearn.pipeline import Pipeline

from prepwise.adapters.sklearn.advised_pipeline import AdvisedPipeline, InsideTheModel
from prepwise.adapters.sklearn.preprocessor import Preprocessor
from prepwise.adapters.sklearn.related import without_related
from prepwise.adapters.sklearn.unwrapping import split_steps_and_model
from prepwise.core.atomic_write import write_atomically
from prepwise.core.stored import Stored
from prepwise.errors import FormatError, LimitError, PrepwiseWarning, UsageError
from prepwise.ops.base import Numbers
from prepwise.ops.frozen import Frozen
from prepwise.persistence.model import (
    compute_probe_response,
    describe_version_changes,
    deserialize_model,
    serialize_model,
    unwrap_search,
)
from prepwise.persistence.zip_limits import BoundedArchive, write_archive
from prepwise.profilers.training import TrainingProfile
from prepwise.version import __version__

_MANIFEST_MEMBER = "manifest.json"
_FEATURES_MEMBER = "features.json"
_PROFILE_MEMBER = "profile.json"
_MODEL_MEMBER = "model.skops"
_FEATURES_ONLY_HINT = "prepwise.load(path, model=False) loads the features without the model"


class Manifest(Stored):
    newest_format: ClassVar[int] = 1
    prepwise: str = Field(description="The release that wrote the file.")
    steps: dict[str, JsonValue] = Field(description="The preprocessor's parameters, with which it can be refitted.")
    steps_inside: bool = Field(default=False, description="Whether each member of the model has its own fitted steps.")
    model: str | None = Field(default=None, description="The name of the model's class, if there is a model.")
    libraries: dict[str, str] = Field(default={}, description="The version of each library that the model uses.")
    probe: Numbers | None = Field(default=None, description="The model's response to fixed synthetic features.")
    notes: dict[str, JsonValue] = {}


def save(
    fitted: Any, path: str | os.PathLike[str], *, notes: Mapping[str, Any] | None = None, trusted: Sequence[str] = ()
) -> None:
    """Write the features, the model and the training profile to one file, without pickle.

    Parameters
    ----------
    fitted : a fitted pipeline, preprocessor or Advised* estimator, or a search over one.
    path : the output file. The write is atomic, so a failure leaves an existing file unchanged.
    notes : JSON-serializable metadata to store, such as a validation score. `load` restores it as `notes_`.
    trusted : the full names of additional types that the model may contain, such as your own classes.

    >>> import pathlib, tempfile, pandas as pd, prepwise
    >>> X = pd.DataFrame({"size": [1.0, 2.0, 4.0, 5.0]})
    >>> fitted = prepwise.AdvisedClassifier("tree").fit(X, ["small", "small", "large", "large"])
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "size.prepwise")
    ...     prepwise.save(fitted, path)
    ...     prepwise.load(path).predict({"size": 4.5}).tolist()
    ['large']
    """
    output_path = _to_path(path)
    preprocessor, model = split_steps_and_model(fitted)
    members: dict[str, str | bytes] = {
        _FEATURES_MEMBER: preprocessor.frozen_.to_json(),
        _PROFILE_MEMBER: preprocessor.profile_.to_json(indent=None),
    }
    model_fields: dict[str, Any] = {}
    if model is not None:
        model = unwrap_search(model)
        if preprocessor.relations and isinstance(preprocessor, InsideTheModel):
            model = without_related(model)
        serialized = serialize_model(model, trusted)
        members[_MODEL_MEMBER] = serialized.data
        model_fields = {
            "model": type(model).__name__,
            "libraries": serialized.library_versions,
            "probe": compute_probe_response(preprocessor, model),
        }
    parameters = preprocessor.get_params(deep=False)
    del parameters["related"]  # the file holds the definitions of the joins, and no related rows
    if not preprocessor.relations:
        del parameters["relations"]
    if not preprocessor.target:
        del parameters["target"]
    manifest = Manifest(
        prepwise=__version__,
        steps=_to_json_values(parameters),
        steps_inside=isinstance(preprocessor, InsideTheModel),
        notes=_to_json_values(notes or {}),
        **model_fields,
    )
    members[_MANIFEST_MEMBER] = manifest.to_json()
    with write_atomically(output_path) as temporary_path:
        write_archive(temporary_path, members)


def load(path: str | os.PathLike[str], *, model: bool = True, trusted: Sequence[str] = ()) -> Pipeline:
    """Load the fitted pipeline from a file that `save` wrote, without running code from the file.

    Parameters
    ----------
    path : the input file.
    model : whether to load the model too. The features alone need no model library, and load in every release.
    trusted : the full names of types to accept in addition to `trusted_types()`. Any other type raises an error.

    If the version of the model's library has changed, the model must reproduce the predictions on synthetic rows that
    were stored with it. Otherwise `load` raises an error.

    >>> import pathlib, tempfile, pandas as pd, prepwise
    >>> X, y = pd.DataFrame({"size": [1.0, 2.0, None, 5.0]}), [1.5, 2.5, 3.5, 5.5]
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "rent.prepwise")
    ...     prepwise.save(prepwise.AdvisedRegressor("linear").fit(X, y), path, notes={"owner": "pricing"})
    ...     prepwise.load(path).notes_
    {'owner': 'pricing'}
    """
    file = _to_path(path).open("rb")  # outside the `try`, so that a missing file is not reported as damaged
    try:
        with file, file if file.seekable() else io.BytesIO(file.read()) as stream, ZipFile(stream) as zip_file:
            archive = BoundedArchive(zip_file, stream.seek(0, os.SEEK_END))
            manifest = Manifest.from_json(archive.read_member(_MANIFEST_MEMBER))
            frozen = Frozen.from_json(archive.read_member(_FEATURES_MEMBER))
            profile = TrainingProfile.from_json(archive.read_member(_PROFILE_MEMBER))
            model_data = archive.read_nested_archive(_MODEL_MEMBER) if model and manifest.model else None
        preprocessor_class = InsideTheModel if model_data and manifest.steps_inside else Preprocessor
        preprocessor = _make_preprocessor(manifest, preprocessor_class)
        preprocessor.set_fitted_state(frozen, profile)
        steps = [("columns", preprocessor)]
        if model_data:
            estimator = _load_model(model_data, manifest, trusted)
            _verify_predictions(estimator, preprocessor, manifest)
            steps.append(("model", estimator))
    except LimitError as error:
        raise LimitError(f"cannot load {os.fspath(path)!r}: {error}") from None
    except (BadZipFile, EOFError, KeyError, OSError, RuntimeError, ValueError, zlib.error) as error:
        cause = str(error)
        if not isinstance(error, FormatError):
            cause = f"the file is damaged, or prepwise.save did not write it ({error})"
        raise FormatError(f"cannot load {os.fspath(path)!r}: {cause}") from error
    pipeline = AdvisedPipeline(steps)
    pipeline.notes_ = manifest.notes
    return pipeline


def _to_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"path must be a str or os.PathLike that names a file, got {type(path).__name__}")
    return Path(path).expanduser()


def _to_json_values(values: Mapping[str, Any]) -> Any:
    def convert_numpy_value(value: Any) -> Any:
        if not isinstance(value, np.generic | np.ndarray):
            raise UsageError(
                f"cannot save a value of type {type(value).__name__}: notes and step parameters must be numbers, "
                "strings, lists or dicts"
            )
        return value.tolist()

    return to_jsonable_python(dict(values), inf_nan_mode="null", fallback=convert_numpy_value)


def _make_preprocessor(manifest: Manifest, preprocessor_class: type[Preprocessor]) -> Preprocessor:
    params: dict[str, Any] = manifest.steps
    unknown_names = params.keys() - preprocessor_class().get_params().keys()
    if unknown_names:
        raise FormatError(
            f"prepwise {manifest.prepwise} wrote it with the unknown parameter {min(unknown_names)!r}; upgrade prepwise"
        )
    return preprocessor_class(**params)


def _load_model(data: bytes, manifest: Manifest, trusted: Sequence[str]) -> Any:
    try:
        return deserialize_model(data, trusted)
    except FormatError:
        raise
    except Exception as error:  # each library raises its own exception types
        libraries = " and ".join(f"{name} {version}" for name, version in manifest.libraries.items())
        cause = " ".join(str(error).split())
        raise FormatError(
            f"its model, saved with {libraries}, cannot be deserialized ({cause}); {_FEATURES_ONLY_HINT}"
        ) from error


def _verify_predictions(model: Any, preprocessor: Preprocessor, manifest: Manifest) -> None:
    """If a library version has changed, raise `FormatError` unless `model` reproduces the stored probe response."""
    version_changes = " and ".join(describe_version_changes(manifest.libraries))
    if not version_changes:
        return
    if manifest.probe is None:
        message = f"the model was saved with {version_changes}, and its predictions could not be verified"
        warnings.warn(message, PrepwiseWarning, stacklevel=3)
        return
    response = compute_probe_response(preprocessor, model)
    is_reproduced = (
        response is not None
        and response.shape == manifest.probe.shape
        and np.allclose(response, manifest.probe, rtol=1e-5, atol=1e-7, equal_nan=True)
    )
    if not is_reproduced:
        raise FormatError(
            f"its model was saved with {version_changes}, and no longer gives the same predictions; "
            f"install that version or refit. {_FEATURES_ONLY_HINT}"
        )
