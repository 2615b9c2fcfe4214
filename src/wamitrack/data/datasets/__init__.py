"""Finding the sequences and labels of a data folder, in our layout or in a public set's."""

from wamitrack.data.datasets.finding import DataSet, find_dataset
from wamitrack.data.datasets.recording import Recording

__all__ = ["DataSet", "Recording", "find_dataset"]
