"""Finding faces and cutting them out."""

from jaxtoon.faces.boxes import Face
from jaxtoon.faces.crops import Crop, crop_of, cut
from jaxtoon.faces.detectors import Detector, load_detector

__all__ = ["Crop", "Detector", "Face", "crop_of", "cut", "load_detector"]
