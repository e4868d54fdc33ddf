"""The members. To add one, subclass `base.Member` in a file of its own, and list it here."""

from parzen._committee.members.base import Member
from parzen._committee.members.parzen import Parzen
from parzen._committee.members.pattern_weights import PatternWeights
from parzen._committee.members.trend import Trend

MEMBERS: list[type[Member]] = [Parzen, Trend, PatternWeights]
