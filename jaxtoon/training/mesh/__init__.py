"""Teaching the face mesh from model-labelled photos."""
