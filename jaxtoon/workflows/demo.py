"""A first caricature, from files that are already installed."""

from importlib import metadata
from pathlib import Path

import numpy as np

from jaxtoon.faces import cascades
from jaxtoon.media.outputs import free_name
from jaxtoon.media.photos import Pixels, read_photo, write_photo
from jaxtoon.pictures import exaggeration
from jaxtoon.pictures.settings import make_settings
from jaxtoon.pictures.styles import cartoon, sketch
from jaxtoon.workflows.loops import write_loop
from jaxtoon.workflows.photos import exaggerate, survey

STRENGTH = 1.5


def demo_portrait() -> Pixels:
    """Grace Hopper, in the public-domain U.S. Navy photo that comes with matplotlib."""
    file = "matplotlib/mpl-data/sample_data/grace_hopper.jpg"
    return read_photo(str(metadata.distribution("matplotlib").locate_file(file)))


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
    exaggerate(settings, scene, fields)
    write_photo(paths[0], np.hstack([photo, scene.pixels]), marked=True)
    write_photo(paths[1], np.hstack([cartoon(scene.pixels), sketch(scene.pixels)]), marked=True)
    return paths
