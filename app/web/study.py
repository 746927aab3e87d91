"""A running study, which combines a session with its judges, secrets and item content."""

from collections.abc import Sequence
from contextlib import ExitStack

import attrs

from duelrank.analysis.study import StudyLimits, count_undone_votes
from duelrank.core.budget import StopReason
from duelrank.core.errors import InputError
from duelrank.core.prior_arrays import NO_PRIOR_UPDATE
from duelrank.core.result import Result
from duelrank.core.utils.text import escape_unprintable, format_labels, format_value
from duelrank.core.utils.validation import validate_integer, validate_probability
from duelrank.oracles.content import ItemContent
from duelrank.session.config import SessionConfig
from duelrank.session.controller import SessionController
from duelrank.storage.content_hashes import MissingContent
from duelrank.storage.files.source import normalize_text
from duelrank.storage.store import Store
from duelrank.web.assignments import Assignments
from duelrank.web.config import OVERRIDDEN_LIMITS_KEY, StudyConfig, create_session_config
from duelrank.web.content import prepare_content
from duelrank.web.items import StudyItems
from duelrank.web.judge_state import JudgeState
from duelrank.web.keys import StudyKeys, UnknownLinkError, read_or_create_key, verify_secret
from duelrank.web.leaderboard import ResponsePresenter
from duelrank.web.media import ItemMedia
from duelrank.web.status import StudyStatus, compute_status

MAX_NAME_LENGTH = 80
MAX_JUDGES = 10_000
_MAX_VOTE_LIMIT = 10**9

type _Contents = dict[tuple[str, str | None], ItemContent | None]


class Study:
    """Starts or continues the study of `config`. Only one thread at a time may modify it."""

    def __init__(self, config: StudyConfig) -> None:
        self.scanner = config.create_scanner()
        session_config = create_session_config(config, self.scanner.latest_scan)
        command, items = session_config.command, session_config.items
        assert command is not None
        self.question, self.allows_ties = command["question"], command["ties"]
        # Loading first rejects unsupported items before a session is created.
        keys = zip(items.labels, session_config.content_hashes or (), strict=True)
        contents: _Contents = {
            key: prepare_content(payload)
            for key, payload in zip(keys, items.payloads, strict=True)
            if not isinstance(payload, MissingContent)
        }
        self.is_key_new = not config.key_path.exists()
        self.config = config
        self._open_session(session_config, contents)

    def _open_session(self, session_config: SessionConfig, contents: _Contents) -> None:
        with ExitStack() as cleanup:
            self.controller = cleanup.enter_context(SessionController(session_config))
            self.config = config = attrs.evolve(self.config, name=self.controller.name)
            with Store(config.store) as store:
                session = store.get_session(config.name)
                with store.open_reader(session) as reader:
                    stored_hashes = reader.read_items()
            self.keys = StudyKeys(read_or_create_key(config.key_path), [session.name, session.time])
            self.assignments = Assignments(self.controller, config.lease)
            media = ItemMedia(self.keys, self.scanner)
            self.items = StudyItems(self.assignments, media, stored_hashes, contents)
            self.media = media  # only now, since other threads read it
            cleanup.pop_all()
        log = self.controller.log
        self.presenter = media if log.responses is None else ResponsePresenter(log)
        self._judges = list(self.assignments.judges.values())
        self.apply_latest_scan()

    def reopen_session(self) -> None:
        """Reload the closed session from the store, even if its item files have changed."""
        name = self.config.name
        with (
            Store(self.config.store) as store,
            store.open_reader(store.get_session(name)) as reader,
        ):
            hashes, leg = list(reader.read_items().values()), reader.read_legs()[-1]
        items = self.controller.log.items.select(range(len(hashes)))
        session_config = attrs.evolve(
            self.controller.config,
            goal=leg.plan.goal,
            command=leg.command,
            prior=NO_PRIOR_UPDATE,
            name=name,
            force_new=False,
        )
        if session_config.responses is None:  # a leaderboard's items are fixed while it runs
            session_config = attrs.evolve(session_config, items=items, content_hashes=hashes)
        entries = ((label, self.media.entries[id_]) for id_, label in enumerate(items.labels))
        contents = {(label, entry.content_hash): entry.content for label, entry in entries}
        self._open_session(session_config, contents)

    def apply_latest_scan(self) -> None:
        """Compare the items with the scanner's latest scan."""
        self.items.apply_scan(self.scanner.latest_scan)

    def compute_status(self) -> StudyStatus:
        """Return whether the study is collecting votes, and why."""
        return compute_status(self.assignments)

    def set_limits(self, limits: StudyLimits) -> None:
        """Apply `limits` from now on. Raise `InputError` if one is invalid or already exceeded."""
        controller, state = self.controller, self.controller.log.state
        previous, undone_count = StudyLimits.from_history(state), count_undone_votes(state)
        if limits == previous:
            return
        if (budget := limits.budget) is not None:
            vote_count = controller.log.spend.comparisons - undone_count
            budget = validate_integer("The budget", budget, vote_count, _MAX_VOTE_LIMIT)
            budget += undone_count
        if limits.quota is not None:
            validate_integer("The quota", limits.quota, 1, _MAX_VOTE_LIMIT)
        if limits.confidence is not None:
            validate_probability("The confidence", limits.confidence)
        command = dict(controller.config.command or {})
        overridden = {
            name: value
            for name, value in attrs.asdict(previous).items()
            if value != getattr(limits, name)
        }
        command[OVERRIDDEN_LIMITS_KEY] = overridden | command.get(OVERRIDDEN_LIMITS_KEY, {})
        goal = attrs.evolve(
            controller.log.leg.plan.goal, budget=budget, confidence=limits.confidence
        )
        controller.config.command = command | {"quota": limits.quota or 0}
        controller.config.goal = goal
        controller.open_leg("changed limits", goal=goal)
        self.assignments.release_excess_questions()
        self.assignments.rebuild_scheduler()

    def conclude(self) -> Result | None:
        """Suspend the leases, and store and return the result if there is an active vote."""
        with self.controller.transaction():
            self.assignments.suspend_leases()
        if not len(self.controller.log.get_comparisons().votes()):
            return None
        return self.controller.conclude(self.compute_status().stop_reason or StopReason.QUIT)

    def get_judge(self, secret: str) -> JudgeState:
        """Return the judge whose link contains `secret`, or raise `UnknownLinkError`."""
        prefix = secret.partition("-")[0]
        if not (prefix.isdecimal() and len(prefix) < 10 and int(prefix) < len(self._judges)):
            raise UnknownLinkError
        verify_secret(secret, self.keys.derive_judge_secret(int(prefix)))
        return self._judges[int(prefix)]

    def get_judge_path(self, judge: JudgeState) -> str:
        """Return the URL path of the page of `judge`."""
        return f"/judge/{self.keys.derive_judge_secret(judge.number)}"

    def add_judges(self, names: Sequence[str | None]) -> list[JudgeState]:
        """Add and return a judge for each of `names`. None or a blank gives a numbered name."""
        normalized_names = [_normalize_name(name or "") for name in names]
        if long_names := [name for name in normalized_names if len(name) > MAX_NAME_LENGTH]:
            raise InputError(
                f"A name must have at most {MAX_NAME_LENGTH} characters, got "
                f"{format_labels(long_names)}."
            )
        if (judge_count := len(self._judges) + len(names)) > MAX_JUDGES:
            raise InputError(
                f"A study can have at most {MAX_JUDGES:,} judges, got {judge_count:,}."
            )
        new_judges = [self.assignments.add_judge(name) for name in normalized_names]
        self._judges += new_judges
        return new_judges

    def enrol_judge(self, name: str | None) -> JudgeState:
        """Add a judge through the shared link. A taken `name` would give one person two quotas."""
        if (key := _normalize_name(name or "").casefold()) and any(
            key == judge.name.casefold() for judge in self._judges
        ):
            raise InputError(
                "Someone has already joined under that name. If it was you, continue in the "
                "browser that you used, or ask the organiser for your link. If not, add an initial."
            )
        return self.add_judges([name])[0]

    def ensure_judges(self, names: Sequence[str], min_count: int) -> None:
        """Add those of `names` that are missing, then unnamed judges up to `min_count` in total."""
        unique_names, existing = dict.fromkeys(map(_normalize_name, names)), self.assignments.judges
        with self.controller.transaction():
            self.add_judges([name for name in unique_names if name and name not in existing])
            self.add_judges([None] * (min_count - len(self._judges)))

    def set_excluded(self, name: str, is_excluded: bool) -> None:
        """Exclude the judge with `name` if `is_excluded`, and otherwise readmit that judge."""
        if name not in self.assignments.judges:
            raise InputError(f"There is no judge {format_value(name)}.")
        self.assignments.set_excluded(self.assignments.judges[name], is_excluded)


def _normalize_name(name: str) -> str:
    return escape_unprintable(normalize_text(name))
