"""The communities, under their former name."""

from pairlearn._values.communities import find_communities

find_groups = find_communities
