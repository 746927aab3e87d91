"""Starting a session or continuing a stored one, and planning its next leg."""

import enum
import logging
import secrets
from contextlib import ExitStack, closing, nullcontext, suppress

import attrs

from duelrank.core.answers import NO_ANSWERS, Answers
from duelrank.core.budget import Goal, StopReason
from duelrank.core.errors import InputError
from duelrank.core.items import Query
from duelrank.core.oracle import AvailablePairs
from duelrank.core.prior_arrays import ArrayBlock
from duelrank.core.response_blocks import ContextKey
from duelrank.core.session_state import Plan, SessionState
from duelrank.core.utils.digests import to_canonical_json
from duelrank.core.utils.text import escape_unstorable
from duelrank.session.answer_cache import create_item_matcher, find_reusable_answers
from duelrank.session.askable_responses import check_items_are_connected, create_response_warnings
from duelrank.session.caps import (
    check_cost_is_bounded,
    check_logged_costs,
    format_exceeded_cap,
    inherit_caps,
)
from duelrank.session.changes import detect_changes
from duelrank.session.config import SessionConfig
from duelrank.session.earlier_legs import EarlierLegWriter, list_repeated_legs
from duelrank.session.fingerprints import (
    SessionIdentity,
    compute_identity,
    is_fully_identified,
)
from duelrank.session.log import NullWriter, SessionLog
from duelrank.session.lookup import SessionMatch, check_is_not_abandoned, find_session
from duelrank.session.rejected_items import create_rejection_warnings, create_withdrawals
from duelrank.session.response_cache import create_response_matcher
from duelrank.session.response_changes import (
    ResponseChanges,
    detect_response_changes,
    retract_outdated_answers,
)
from duelrank.storage.content_hashes import PARTIAL_HASH_PREFIX
lazy from duelrank.priors.shared_votes import (
    drop_initial_scores,
    exclude_shared_votes,
    is_scored_from,
)
lazy from duelrank.storage.backends.base import SessionLockedError
lazy from duelrank.storage.database import StoreNotFoundError
lazy from duelrank.storage.session_writer import SessionWriter
lazy from duelrank.storage.store import Store, StoredSession

logger = logging.getLogger(__name__)


class StartMode(enum.Enum):
    NEW_SESSION = enum.auto()
    NEW_LEG = enum.auto()
    SAME_LEG = enum.auto()


@attrs.frozen(eq=False)
class OpenedSession:
    """A `log` whose last leg has the requested plan. `notice` says why no session was continued."""

    log: SessionLog
    available_pairs: AvailablePairs | None
    start_mode: StartMode
    notice: str | None = None


def open_session(
    config: SessionConfig, resources: ExitStack, read_only: bool = False
) -> OpenedSession:
    """Start or continue the session of `config`.

    Args:
        config: The run's arguments.
        resources: Receives the store and the session's lock, to close them.
        read_only: Change the log in memory only, for a dry run.
    """
    check_cost_is_bounded(config, config.goal)
    if config.store is not None:
        with suppress(StoreNotFoundError):
            store = resources.enter_context(Store(config.store, create=not read_only))
            return _SessionOpener(config, store, resources, read_only).open()
    log = SessionLog(config.items, config.oracle, SessionState())
    log.responses = config.responses
    plan, available_pairs = _prepare_leg(config, config.goal, log)
    log.add_retractions(create_withdrawals(config, log))
    log.add_prior_changes(log.find_prior_changes(config.prior))
    log.add_leg(plan, "start", config.command)
    return OpenedSession(log, available_pairs, StartMode.NEW_SESSION)


class _SessionOpener:
    def __init__(
        self, config: SessionConfig, store: Store, resources: ExitStack, read_only: bool
    ) -> None:
        self._config, self._store = config, store
        self._resources, self._read_only = resources, read_only
        self._identity = compute_identity(config)

    def open(self) -> OpenedSession:
        if not self._read_only:
            self._store.database.prepare_to_write(durable=not self._config.oracle.free)
        if self._config.command is None and (key := self._identity.command_key) is not None:
            return self._open_unnamed_call(key)
        match = find_session(self._store, self._config, self._identity)
        return self._create(match) if match.session is None else self._continue(match.session)

    def _open_unnamed_call(self, key: str) -> OpenedSession:
        """Continue the latest session with the command key `key`, if its judge is the same."""
        for session in reversed(self._store.list_sessions(command_key=key)):
            # A program may make the same call twice at once, and each then needs a session.
            with suppress(SessionLockedError):
                if is_fully_identified(self._config, self._identity):
                    return self._continue(session)
                with self._store.database.lock_session(session.id, session.name):
                    check_is_not_abandoned(self._store, session)
                break
        return self._create(SessionMatch())

    def _create(self, match: SessionMatch) -> OpenedSession:
        config, store, identity = self._config, self._store, self._identity
        log = SessionLog(config.items, config.oracle, SessionState())
        table = detect_response_changes(config, identity, config.items.labels, log.state)
        log.responses = None if table is None else table.responses
        goal = inherit_caps(config, Goal(max_cost=match.max_cost))
        plan, available_pairs = _prepare_leg(config, goal, log)
        reused = self._find_reusable_answers(log, identity.content_hashes, table, None)
        prior_changes = self._find_prior_changes(log, reused, None)
        with nullcontext() if self._read_only else store.database.creation_transaction():
            # The same command, started twice at once, must not get two sessions and two caps.
            if (concurrent_session := find_session(store, config, identity).session) is None:
                if not self._read_only:
                    settings = {"oracle": identity.fingerprint}
                    log.writer = self._lock(
                        store.create_session(config.name, identity.command_key, settings)
                    )
                log.writer.add_items(config.items.labels, identity.content_hashes)
                if isinstance(config.query, str):  # for the audit
                    log.writer.add_contexts([ContextKey(escape_unstorable(config.query), None)])
                if table is not None:
                    log.add_responses(table.added_contexts, table.block)
                log.add_retractions(create_withdrawals(config, log))
                log.add_reused_answers(reused)
                log.add_prior_changes(prior_changes)
                log.add_leg(plan, "start", config.command)
                return OpenedSession(log, available_pairs, StartMode.NEW_SESSION, match.notice)
        return self._continue(concurrent_session)

    def _continue(self, session: StoredSession) -> OpenedSession:
        config, name = self._config, session.name
        writer = NullWriter() if self._read_only else self._lock(session)
        with self._store.open_reader(session) as reader:
            stored_hashes, state = reader.read_items(), reader.read_history()
        if not config.oracle.free and (problems := self._store.find_chain_problems(session)):
            logger.warning("Session %r fails verification. %s", name, problems[0])
        fingerprint = session.get_fingerprint(state.legs)
        changes = detect_changes(name, config, self._identity, fingerprint, stored_hashes, state)
        log = SessionLog(changes.items, config.oracle, state)
        log.writer = writer
        if table := detect_response_changes(config, self._identity, log.items.labels, state):
            log.responses = table.responses
            outdated = retract_outdated_answers(name, config, table, log.items, state)
            changes = attrs.evolve(
                changes,
                retractions=changes.retractions + outdated,
                descriptions=changes.descriptions + table.descriptions,
            )
        goal = inherit_caps(config, log.leg.plan.goal)
        plan, available_pairs = _prepare_leg(config, goal, log)
        check_logged_costs(name, plan, state)
        withdrawals = create_withdrawals(config, log)
        if table is None:
            changes = changes.apply_rejections(config.oracle.rejected_items, withdrawals)

        changed_fields = _list_changed_fields(log.leg.plan, plan)
        prior_changes = self._find_prior_changes(log, NO_ANSWERS, session)
        changed_fields += dict.fromkeys(block.name for block in prior_changes)
        reasons = list(changes.descriptions)
        if message := format_exceeded_cap(name, config, goal, state):
            if (
                reasons
                or prior_changes
                or not (earlier := self._read_repeated_leg(session, log, plan))
            ):
                raise InputError(message)
            logger.warning("The result is that of an earlier run with the same caps. %s", message)
            return OpenedSession(earlier, available_pairs, StartMode.SAME_LEG)
        if (conclusion := log.conclusion) is not None and not reasons and not config.is_study:
            # A new release, or a new price unless max_cost ended the run, does not open a leg.
            ignored = (
                {"release"}
                if conclusion.stop is StopReason.MAX_COST
                else {"release", "max_call_cost"}
            )
            if ignored.issuperset(changed_fields):
                return OpenedSession(log, available_pairs, StartMode.SAME_LEG)
        if changed_fields:
            reasons.append(f"changed {', '.join(changed_fields)}")
        elif config.is_study:
            reasons.append("resumed")
        reused = self._find_reusable_answers(log, changes.content_hashes, table, session)
        if not reasons and not len(reused):
            return OpenedSession(log, available_pairs, StartMode.SAME_LEG)
        if len(reused):
            prior_changes = self._find_prior_changes(log, reused, session)
        stored_count = len(stored_hashes)
        with writer.transaction():
            writer.add_items(log.items.labels[stored_count:], changes.content_hashes[stored_count:])
            if table is not None:
                log.add_responses(table.added_contexts, table.block)
            log.add_retractions(changes.retractions)
            log.add_reused_answers(reused)
            log.add_prior_changes(prior_changes)
            log.add_leg(
                plan,
                "; ".join(reasons) or "reused answers",
                config.command,
                fingerprint=changes.fingerprint,
                edited_hashes=changes.edited_hashes or None,
            )
        return OpenedSession(log, available_pairs, StartMode.NEW_LEG)

    def _read_repeated_leg(
        self, session: StoredSession, log: SessionLog, plan: Plan
    ) -> SessionLog | None:
        """Return the `log` of `session` up to a finished leg that `plan` repeats, if it has one."""
        with self._store.open_reader(session) as reader:
            for leg in list_repeated_legs(self._config, plan, log.state):
                if (state := reader.read_history_until(leg)) is None:
                    continue
                earlier = SessionLog(log.items, self._config.oracle, state)
                earlier.writer, earlier.responses = EarlierLegWriter(session.name), log.responses
                return earlier
        return None

    def _lock(self, session: StoredSession) -> SessionWriter:
        return self._resources.enter_context(closing(self._store.open_writer(session)))

    def _find_prior_changes(
        self, log: SessionLog, reused: Answers, session: StoredSession | None
    ) -> list[ArrayBlock]:
        """Return the changes to the prior of `session`, without votes in its `log` or `reused`."""
        prior, store = self._config.prior, self._store
        for source in store.list_sessions(name=prior.source.session) if prior.source else ():
            if session is not None and source.id == session.id:
                if is_scored_from(prior, store, source):
                    prior = drop_initial_scores(prior)
            elif (
                self._config.oracle.shares_answers
                and source.settings["oracle"] == self._identity.fingerprint
                and is_scored_from(prior, store, source)
            ):
                votes = Answers.concatenate([log.state.answers.votes(), reused])
                prior = exclude_shared_votes(prior, votes, log.items)
        return log.find_prior_changes(prior)

    def _find_reusable_answers(
        self,
        log: SessionLog,
        content_hashes: list[str | None],
        table: ResponseChanges | None,
        session: StoredSession | None,
    ) -> Answers:
        if not self._config.oracle.shares_answers or _has_partial_query(self._identity):
            return NO_ANSWERS
        settings = to_canonical_json({"oracle": self._identity.fingerprint})
        sources = [
            source
            for source in self._store.list_sessions(settings=settings)
            if session is None or source.id != session.id
        ]
        if not sources:
            return NO_ANSWERS
        oracle = self._config.oracle
        if table is None:
            matcher = create_item_matcher(log, content_hashes, oracle)
        else:
            matcher = create_response_matcher(log, table)
        return find_reusable_answers(self._store, sources, oracle, log, matcher)


def _prepare_leg(
    config: SessionConfig, goal: Goal, log: SessionLog
) -> tuple[Plan, AvailablePairs | None]:
    """Prepare the oracle, and return the next leg's plan and the pairs that can be asked."""
    seeds = [leg.plan.seed for leg in log.state.legs]
    if config.seed is not None or not seeds:
        seeds.append(secrets.randbelow(2**31) if config.seed is None else config.seed)
    config.oracle.set_max_cost(goal.max_cost)
    # The oracle keeps the session's first seed, so that a replay never draws a vote twice.
    available_pairs = _prepare_oracle(config, log, seeds[0])
    check_cost_is_bounded(config, goal)
    # Options must be JSON only if there is a store to log them in.
    is_stored = config.store is not None
    plan = Plan(
        goal,
        len(log.items),
        config.strategy.name,
        config.strategy.get_options() if is_stored else {},
        seeds[-1],
        config.oracle.max_call_cost,
        method=config.model.name if config.model else None,
        method_options=config.model.get_options() if config.model and is_stored else None,
    )
    return plan, available_pairs


def _prepare_oracle(config: SessionConfig, log: SessionLog, seed: int) -> AvailablePairs | None:
    """Give the oracle its contexts, its items and `seed`, and warn of what it will not be asked."""
    oracle, responses, available_pairs = config.oracle, log.responses, None
    if responses is None:
        oracle.set_contexts(None if config.query is None else Query(config.query))
        available_pairs = oracle.prepare(log.items, seed)
    else:
        oracle.set_contexts(responses.contexts)
        oracle.prepare(responses.to_items(log.items), seed)
    for warning in create_rejection_warnings(config, log.items):
        logger.warning("%s", warning)
    if responses is not None:
        for message in create_response_warnings(config, log.items, responses):
            logger.warning("%s", message)
        check_items_are_connected(
            config, log.items, responses.drop_responses(oracle.rejected_items)
        )
    return available_pairs


def _has_partial_query(identity: SessionIdentity) -> bool:
    """Return whether the hash of the query leaves out a part, so that another query may match."""
    return str(identity.fingerprint.get("query")).startswith(PARTIAL_HASH_PREFIX)


def _list_changed_fields(old: Plan, new: Plan) -> list[str]:
    before, after = ({**attrs.asdict(plan), **attrs.asdict(plan.goal)} for plan in (old, new))
    return [name for name in before if name != "goal" and before[name] != after[name]]
