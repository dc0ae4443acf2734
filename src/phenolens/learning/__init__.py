"""Learning from tables: the one classifier interface, and the one grouped cross-validation."""

from phenolens.learning.classifier import Classifier, train_classifier
from phenolens.learning.estimators import CLASSIFIERS, Estimator
from phenolens.learning.folds import Folds, make_folds
from phenolens.learning.storage import load_classifier, save_classifier
from phenolens.learning.validation import Validation, cross_validate

__all__ = [
    "CLASSIFIERS",
    "Classifier",
    "Estimator",
    "Folds",
    "Validation",
    "cross_validate",
    "load_classifier",
    "make_folds",
    "save_classifier",
    "train_classifier",
]
