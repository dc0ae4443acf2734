"""Learning from tables: the one classifier interface, and the one grouped cross-validation."""

from phenolens.learning.assessment import Assessment, assess
from phenolens.learning.classifier import Classifier, train_classifier
from phenolens.learning.estimators import CLASSIFIERS
from phenolens.learning.fitting import Estimator
from phenolens.learning.folds import Folds, make_folds
from phenolens.learning.information_gain import information_gain
from phenolens.learning.storage import load_classifier, save_classifier
from phenolens.learning.validation import Validation, cross_validate

__all__ = [
    "CLASSIFIERS",
    "Assessment",
    "Classifier",
    "Estimator",
    "Folds",
    "Validation",
    "assess",
    "cross_validate",
    "information_gain",
    "load_classifier",
    "make_folds",
    "save_classifier",
    "train_classifier",
]
