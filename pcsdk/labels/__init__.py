"""Labelled pictures, as label tools export them and as the counting benchmarks are published."""

from pcsdk.labels.records import LabelledFolder, LabelledSet, Labels
from pcsdk.labels.sets import read_folder, read_sets, search_folder

__all__ = ["LabelledFolder", "LabelledSet", "Labels", "read_folder", "read_sets", "search_folder"]
