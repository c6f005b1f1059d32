"""Prepare Kaggle's House Prices files as Serigne's "Stacked Regressions" does.

python prepare.py FOLDER_WITH_THE_KAGGLE_FILES
"""

import shutil
import sys
from pathlib import Path

import pandas as pd
from scipy.special import boxcox1p

ABSENT = """PoolQC MiscFeature Alley Fence FireplaceQu GarageType GarageFinish GarageQual GarageCond BsmtQual BsmtCond
BsmtExposure BsmtFinType1 BsmtFinType2 MasVnrType"""
ZERO = """GarageYrBlt GarageArea GarageCars BsmtFinSF1 BsmtFinSF2 BsmtUnfSF TotalBsmtSF BsmtFullBath BsmtHalfBath
MasVnrArea"""
COMMONEST = "MSZoning Electrical KitchenQual Exterior1st Exterior2nd SaleType Functional"
CODED = """MSSubClass OverallCond YrSold MoSold FireplaceQu BsmtQual BsmtCond GarageQual GarageCond ExterQual ExterCond
HeatingQC PoolQC KitchenQual BsmtFinType1 BsmtFinType2 Functional Fence BsmtExposure GarageFinish LandSlope LotShape
PavedDrive Street Alley CentralAir"""

source, data = Path(sys.argv[1]), Path(__file__).parent / "data"
train, test = (pd.read_csv(source / name, index_col="Id") for name in ("train.csv", "test.csv"))
train = train.query("not (GrLivArea > 4000 and SalePrice < 300000)")
houses = pd.concat([train.drop(columns="SalePrice"), test]).drop(columns="Utilities")

houses = houses.fillna(dict.fromkeys(ABSENT.split(), "None") | dict.fromkeys(ZERO.split(), 0))
houses = houses.fillna({name: houses[name].mode()[0] for name in COMMONEST.split()})
houses["LotFrontage"] = houses["LotFrontage"].fillna(houses.groupby("Neighborhood")["LotFrontage"].transform("median"))
houses = houses.assign(**{name: pd.factorize(houses[name].astype(str), sort=True)[0] for name in CODED.split()})
houses = houses.copy().assign(TotalSF=houses["TotalBsmtSF"] + houses["1stFlrSF"] + houses["2ndFlrSF"])
houses = houses.assign(**{name: boxcox1p(houses[name], 0.15) for name in houses.select_dtypes("number")})
houses = pd.get_dummies(houses, dtype=int).copy()

data.mkdir(exist_ok=True)
houses.loc[train.index].assign(SalePrice=train["SalePrice"]).to_csv(data / "prepared_train.csv")
houses.loc[test.index].to_csv(data / "prepared_test.csv")
shutil.copyfile(source / "sample_submission.csv", data / "prepared_sample.csv")
print(f"{len(train):,} rows, {houses.shape[1]} columns")
