"""scikit-learn estimators for stacking and blending without a folder."""
