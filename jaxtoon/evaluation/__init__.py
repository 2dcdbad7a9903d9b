"""Measuring how good a model's caricatures are."""
