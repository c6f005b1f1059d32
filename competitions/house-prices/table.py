"""Print each run's mean of per-fold scores, which is what the published table shows; the board pools the rows."""

from pathlib import Path
from statistics import mean

from foldstack import Competition

for row in Competition.open(Path(__file__).parent).board():
    print(f"{row['name']:<14}{mean(row['fold_scores']):.4f}")
