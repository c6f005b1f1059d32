"""An adapter over the official Kaggle client."""
