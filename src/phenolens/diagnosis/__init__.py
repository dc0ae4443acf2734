"""Diagnosis: a patient is a bag of cells, and a model learns from the patient's label alone."""
