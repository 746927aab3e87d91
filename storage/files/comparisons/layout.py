"""The roles, such as left, right and outcome, that the columns of a log have."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import attrs

from duelrank.storage.files.comparisons.column_names import Markers
from duelrank.storage.files.comparisons.meanings import Meaning
from duelrank.storage.files.comparisons.options import ORDER_ROLES

# The columns for each role. In the user's overrides, an empty tuple disables the role.
type Roles = Mapping[str, tuple[str, ...]]


@attrs.frozen(slots=False)
class Layout:
    """The roles of a table's columns. A table of pairs has the role left, and one of orders not.

    Attributes:
        roles: The columns for each role. A winner and a loser have the roles left and right.
        markers: The words by which the names of the item columns differ.
        outcome_sources: For pairs, the sets of roles that could each give the outcome, best first.
            It is empty if left is always the winner.
        explicit_roles: The roles that the user assigned or disabled.
        meaning: The user's definitions of the outcome's values.
    """

    roles: Roles
    markers: tuple[str, ...] = ()
    outcome_sources: Sequence[tuple[str, ...]] = ()
    explicit_roles: frozenset[str] = frozenset()
    meaning: Meaning = attrs.field(factory=Meaning)

    @cached_property
    def columns(self) -> Mapping[str, str]:
        """The first column for each role."""
        return {role: columns[0] for role, columns in self.roles.items()}

    @property
    def pair_markers(self) -> Markers | None:
        return (self.markers[0], self.markers[1]) if self.markers else None

    def list_columns(self) -> list[str]:
        """Return all the columns that have a role."""
        return [column for columns in self.roles.values() for column in columns]

    def list_answer_columns(self) -> list[str]:
        """Return the columns that give the items and the verdict, with those of the items first."""
        roles = ("left", "right", *ORDER_ROLES, *(self.outcome_sources or [("outcome",)])[0])
        return [column for role in roles for column in self.roles.get(role, ())]
