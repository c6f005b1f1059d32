def add_areas(houses):
    """A feature function takes the table, without the target, and returns it with more columns."""
    area = houses["TotalBsmtSF"].fillna(0) + houses["X1stFlrSF"] + houses["X2ndFlrSF"]
    return houses.assign(
        TotalArea=area,
        QualityArea=area * houses["OverallQual"],
        Bathrooms=houses["FullBath"] + houses["HalfBath"] / 2 + houses["BsmtFullBath"].fillna(0),
        Age=houses["YrSold"] - houses["YearBuilt"],
    )
