"""Support for scikit-learn, and for third-party estimators that follow its conventions."""
