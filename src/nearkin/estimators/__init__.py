"""nearkin's vectors and labels behind scikit-learn's interface."""

from nearkin.estimators.classifier import Classifier
from nearkin.estimators.vectorizer import Vectorizer

__all__ = ["Classifier", "Vectorizer"]
