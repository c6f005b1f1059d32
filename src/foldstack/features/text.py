"""Steps on text."""

import numpy as np
import pandas as pd
from pydantic import Field

from foldstack.arrays import Array
from foldstack.config import Names
from foldstack.data.frames import floats, with_columns
from foldstack.errors import FoldstackError
from foldstack.features.base import ColumnStep, Fitting
from foldstack.features.columns import usual_separator


def _distinct(column: pd.Series) -> tuple[Array, pd.Series]:
    """Work on text is done once for each distinct value."""
    codes, values = pd.factorize(column.astype("string").fillna(""))
    return codes, pd.Series(values, dtype="string")


class Split(ColumnStep):
    """A value such as "G/689/S" becomes three columns. A part that is always a number becomes one."""

    columns: Names = [":compound"]
    separator: str | None = Field(None, min_length=1)  # by default each column's own
    most: int = Field(6, ge=2, le=100)

    def _parts(self, name: str, texts: pd.Series) -> pd.DataFrame:
        if (separator := self.separator or self.state["separators"][name]) is None:
            raise FoldstackError(f"The values of {name!r} share no separator. Give the step split a `separator`.")
        return texts.str.split(separator, n=self.most - 1, expand=True, regex=False).replace("", pd.NA)

    def fit(self, frame: pd.DataFrame, fitting: Fitting) -> None:
        self.choose(frame, fitting)
        if self.separator is None:
            self.state["separators"] = {name: usual_separator(frame[name]) for name in self.chosen}
        self.state["numeric"] = {
            name: [
                bool(pd.to_numeric(part.dropna().astype(object), errors="coerce").notna().all())
                for _, part in self._parts(name, _distinct(frame[name])[1]).items()
            ]
            for name in self.chosen
        }

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        made = {}
        for name, numeric in self.state["numeric"].items():
            codes, texts = _distinct(frame[name])
            for place, part in self._parts(name, texts).reindex(columns=range(len(numeric))).astype("string").items():
                values = (
                    floats(pd.to_numeric(part, errors="coerce")) if numeric[place] else part.astype("category").array
                )
                made[f"part({name},{place + 1})"] = values[codes]
        return with_columns(frame, made)


class TfIdf(ColumnStep):
    """Replaces free text with the leading components of its TF-IDF matrix."""

    columns: Names = [":prose"]
    components: int = Field(32, ge=1, le=2000)
    characters: bool = False
    keep: bool = False

    def fit(self, frame: pd.DataFrame, fitting: Fitting) -> None:
        from sklearn.decomposition import TruncatedSVD
        from sklearn.feature_extraction.text import TfidfVectorizer

        self.state["fitted"], self.state["keep"] = {}, self.keep  # a saved step may predate the setting
        for name in self.choose(frame, fitting):
            units = {"analyzer": "char_wb", "ngram_range": (2, 4)} if self.characters else {"ngram_range": (1, 2)}
            vectorizer = TfidfVectorizer(max_features=30_000, sublinear_tf=True, dtype=np.float32, **units)
            matrix = vectorizer.fit_transform(_distinct(frame[name])[1])
            projection = TruncatedSVD(min(self.components, *matrix.shape), random_state=0).fit(matrix)
            self.state["fitted"][name] = vectorizer, projection

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        made: dict[str, Array] = {}
        for name, (vectorizer, projection) in self.state["fitted"].items():
            codes, texts = _distinct(frame[name])
            components = projection.transform(vectorizer.transform(texts))
            made |= {f"tfidf({name},{place + 1})": values[codes] for place, values in enumerate(components.T)}
        return with_columns(frame if self.state.get("keep") else frame.drop(columns=self.chosen), made)
