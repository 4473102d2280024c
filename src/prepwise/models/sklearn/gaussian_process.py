"""Conversion of a Gaussian process regressor's variances to the unit of a standardized target."""

from typing import Any

import numpy as np
from sklearn.base import clone

from prepwise.models.allowlist import is_default_value
from prepwise.models.classes import is_instance_of

_CONSTANT_KERNEL = "sklearn.gaussian_process.kernels.ConstantKernel"
# By kernel class, the parameter that is a variance of the target. Its default is 1.
_VARIANCE_PARAMETERS = {
    _CONSTANT_KERNEL: "constant_value",
    "sklearn.gaussian_process.kernels.WhiteKernel": "noise_level",
}
_DEFAULT_BOUNDS = (1e-5, 1e5)
_DEFAULT_ALPHA = 1e-10  # keeps the kernel matrix positive definite


def convert_gaussian_process_units(model: Any, scale: float) -> dict[str, Any]:
    """Return the non-default `alpha` and `kernel` of `model` for a target that is divided by `scale`.

    If the kernel's amplitude stays at 1, the noise variances are ratios to it, and have no unit.
    """
    from sklearn.gaussian_process import GaussianProcessRegressor

    # The default kernel depends on the version of scikit-learn.
    kernel = clone(model.kernel or GaussianProcessRegressor(optimizer=None).fit([[0]], [0]).kernel_)
    components = [kernel, *kernel.get_params().values()]
    is_optimized = model.optimizer is not None
    has_amplitude = any(
        component.constant_value != 1 or (is_optimized and component.n_dims > 0)
        for component in components
        if is_instance_of(component, _CONSTANT_KERNEL)
    )
    overrides: dict[str, Any] = {}
    if not has_amplitude:
        return overrides
    if not is_default_value(GaussianProcessRegressor, "alpha", model.alpha) and np.any(model.alpha):
        overrides["alpha"] = np.maximum(np.divide(model.alpha, scale**2), np.minimum(model.alpha, _DEFAULT_ALPHA))
    for component in components:
        for path, name in _VARIANCE_PARAMETERS.items():
            if is_instance_of(component, path) and getattr(component, name) != 1:
                _convert_variance(component, name, scale, is_optimized)
                overrides["kernel"] = kernel
    return overrides


def _convert_variance(kernel: Any, name: str, scale: float, is_optimized: bool) -> None:
    """Divide the variance `name` of `kernel`, and its bounds unless they are the default, by `scale` squared."""
    variance = getattr(kernel, name) / scale**2
    bounds = getattr(kernel, f"{name}_bounds")
    if is_optimized and not isinstance(bounds, str):  # the string is "fixed"
        if np.array_equal(bounds, _DEFAULT_BOUNDS):
            variance = float(np.clip(variance, *bounds))
        else:
            bounds = tuple(np.ravel(bounds) / scale**2)
    kernel.set_params(**{name: variance, f"{name}_bounds": bounds})
