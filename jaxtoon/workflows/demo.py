"""A first caricature, from files that are already installed."""

from importlib import metadata
from pathlib import Path

import numpy as np

from jaxtoon.faces import cascades
from jaxtoon.media.outputs import free_name
from jaxtoon.media.photos import read_photo, write_photo
from jaxtoon.media.pixels import Pixels
from jaxtoon.pictures import exaggeration
from jaxtoon.pictures.cartoons import cartoon
from jaxtoon.pictures.settings import make_settings
from jaxtoon.pictures.sketches import sketch
from jaxtoon.workflows.loops import write_loop
from jaxtoon.workflows.photos import exaggerate, survey

STRENGTH = 1.5


def demo_file() -> Path:
    """Grace Hopper, in the public-domain U.S. Navy photo that comes with matplotlib."""
    file = "matplotlib/mpl-data/sample_data/grace_hopper.jpg"
    return Path(str(metadata.distribution("matplotlib").locate_file(file)))


def demo_portrait() -> Pixels:
    return read_photo(demo_file())


def write_demo(folder: Path | str) -> list[Path]:
    """Write the portrait beside its caricature, that in both styles, and a loop of it."""
    paths = [free_name(Path(folder, name)) for name in ("caricature.jpg", "styles.jpg", "loop.gif")]
    # Only the embedded detector is certain to need no download.
    detector = "viola-jones" if cascades.are_installed() else "auto"
    settings = make_settings(strength=STRENGTH, detector=detector)
    photo = demo_portrait()
    scene = survey(settings, photo.copy())
    fields = exaggeration.predict(settings, scene.inputs)
    write_loop(settings, scene, fields, paths[2], scene.chosen[0].crop)
    faces = exaggerate(settings._replace(style=cartoon), scene, fields)
    write_photo(paths[0], np.hstack([photo, scene.pixels]), marked=True)
    styled = [style(scene.pixels, faces=faces) for style in (cartoon, sketch)]
    write_photo(paths[1], np.hstack(styled), marked=True)
    return paths
