"""Caricatures of whole pictures: pasting warps back, following faces in video, and styles."""
