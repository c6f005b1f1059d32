"""What a blending method is."""

from typing import ClassVar

from foldstack.config import Spec
from foldstack.data.target import Target
from foldstack.ensemble.blend import Blend
from foldstack.ensemble.pool import Sample
from foldstack.metrics.metric import Metric


class Blender(Spec):
    """Its fields are its settings."""

    reads_labels: ClassVar[bool] = True  # if so, its OOF values are cross-fitted

    def objection(self, metric: Metric, target: Target) -> str | None:
        """Why the method is unfit for this metric, if it is."""
        return None

    def fit(self, sample: Sample) -> Blend:
        raise NotImplementedError

    def fit_once(self, sample: Sample) -> Blend:
        """The pool keeps the result, for another method that starts from it."""
        if (key := repr((self, sample.segments))) not in sample.pool.fitted:
            sample.pool.fitted[key] = self.fit(sample)
        return sample.pool.fitted[key]
