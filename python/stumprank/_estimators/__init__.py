"""The scikit-learn estimators, and the handling of training data that they share."""
