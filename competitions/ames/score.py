"""Score a submission on the answers, as a leaderboard would: python score.py submission.csv"""

import sys
from pathlib import Path

import pandas as pd
from sklearn.metrics import root_mean_squared_log_error

answers = pd.read_csv(Path(__file__).parent / "data/answers.csv", index_col="Id")["SalePrice"]
predicted = pd.read_csv(sys.argv[1], index_col="Id")["SalePrice"].loc[answers.index]
print(f"RMSLE on the answers: {root_mean_squared_log_error(answers, predicted):.5f}")
