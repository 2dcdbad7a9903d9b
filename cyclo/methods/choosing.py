"""From a user's options, or a gallery's settings, to a method."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cyclo.io import store
from cyclo.io.heads import SHIPPED, load_heads
from cyclo.methods import papers, posed
from cyclo.methods.features import Feature, UnknownFeaturesError, choose_feature
from cyclo.methods.method import Method, Options
from jaxtoon.errors import FileError, InputError
from jaxtoon.faces import Detector, load_detector

_RECORDED = ("config", "detector", "features")


class NoDetectorError(InputError):
    """A detector that cannot be loaded."""


class _Config(NamedTuple):
    """How a config builds its method, its usual detector, and which options it takes."""

    build: Callable[[Detector | None, Options], Method]
    detector: str
    takes_features: bool = False
    takes_band: bool = False


def choose_method(options: Options) -> Method:
    name = options.config or "default"
    config = _config(name)
    if options.features not in (None, "colour") and not config.takes_features:
        raise InputError(f"config {name}: compares whole pictures, so only by colour")
    if options.band is not None and not config.takes_band:
        raise InputError(f"band: only for --config paper, not {name}")
    return _named(name, config.build(_detector(options.detector or config.detector), options))


def gallery_method(gallery: Path, options: Options) -> Method:
    """The gallery's method. A choice that differs from it is refused."""
    stored, chosen = store.read_settings(gallery), options._asdict()
    kept = {key: stored.get(key) for key in _RECORDED if chosen[key] in (None, "auto")}
    try:
        method = choose_method(options._replace(**kept))
    except (NoDetectorError, UnknownFeaturesError) as error:
        setting = "detector" if isinstance(error, NoDetectorError) else "features"
        if kept.get(setting):
            raise FileError(gallery, f"it needs its own {setting}: {error}") from None
        raise
    store.check_settings(gallery, method.settings)
    return method


def compared_methods(options: Options) -> dict[str, Method]:
    """Every method, or the chosen one; "paper" stands for the paper's three. All share a detector.

    Features go to the default and the paper's own method, and the band to the latter.
    """
    if options.config not in (None, "paper"):
        return {str(options.config): choose_method(options)}
    names = ("paper", "normalised", "view") if options.config else tuple(CONFIGS)
    detector = _detector(options.detector or _config(names[0]).detector)
    methods = {}
    for name in names:
        config = CONFIGS[name]
        own = options._replace(
            features=options.features if config.takes_features else None,
            band=options.band if config.takes_band else None,
        )
        methods[name] = _named(name, config.build(detector, own))
    return methods


def _default(detector: Detector | None, options: Options) -> Method:
    path = Path(options.model) if options.model else None
    usual = load_heads(path).features if path else "network" if detector else "gradients"
    feature = choose_feature(options.features or usual, path)
    if detector is None:
        return _matched(posed.object_method(feature), feature, options)
    model = feature.model or load_heads(path or SHIPPED["gradients"])
    build, naming = _HEAD_METHODS.get(feature.name, (posed.two_sided_method, None))
    method = _matched(build(detector, model, feature), feature._replace(model=model), options)
    shipped = model.digest == load_heads(SHIPPED[model.features]).digest
    if naming and shipped and method.matching["norm"] == feature.norm:
        return method._replace(naming=naming)
    return method


def _as_filmed(
    build: Callable[[Detector | None, Feature], Method], detector: Detector | None, options: Options
) -> Method:
    path = Path(options.model) if options.model else None
    feature = choose_feature(options.features or "colour", path)
    return _matched(build(detector, feature), feature, options)


def _matched(method: Method, feature: Feature, options: Options) -> Method:
    """A mean distance is scaled so that unrelated learnt strips are about 1 apart."""
    norm = feature.norm if options.norm is None else options.norm
    settings = {
        "detector": method.detector.name if method.detector else "none",
        "features": feature.name,
        "model": feature.model.digest if feature.model else "none",
    }
    if method.matching.get("mean"):
        method = method._replace(unit=lambda values: float(feature.spread * values ** (1 / norm)))
    matching: dict[str, Any] = {**method.matching, "norm": norm, "band": options.band}
    return method._replace(settings=settings, matching=matching)


def _named(config: str, method: Method) -> Method:
    return method._replace(settings={"config": config, **method.settings})


def _config(name: str) -> _Config:
    if name not in CONFIGS:
        raise InputError(f"config {name}: not one of {', '.join(CONFIGS)}")
    return CONFIGS[name]


def _detector(name: str | Path) -> Detector | None:
    try:
        return None if name == "none" else load_detector(name)
    except InputError as error:
        raise NoDetectorError(str(error)) from None


_HEAD_METHODS: Mapping[str, tuple[Callable[..., Method], Any]] = {
    "network": (posed.one_sided_method, lambda turn: posed.NETWORK),
    "gradients": (posed.two_sided_method, posed.gradients_naming),
}
_paced = functools.partial(papers.normalised_method, paced=True)
CONFIGS = {
    "default": _Config(_default, "auto", takes_features=True),
    "paper": _Config(functools.partial(_as_filmed, papers.paper_method), "viola-jones", True, True),
    "normalised": _Config(functools.partial(_as_filmed, papers.normalised_method), "viola-jones"),
    "paced": _Config(functools.partial(_as_filmed, _paced), "viola-jones"),
    "view": _Config(functools.partial(_as_filmed, papers.view_method), "viola-jones"),
}
