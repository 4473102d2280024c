"""The public functions `check` and `diff`."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from prepwise.audit.replay import replay_log
from prepwise.audit.results import Check, Diff
from prepwise.audit.revisions import NotInRevisionError, load_pack
from prepwise.audit.schema import Accuracy
from prepwise.errors import UsageError
from prepwise.rules.loader import RulesLike
from prepwise.rules.rulebase import Pack, RuleBase

DEFAULT_TIMEOUT_SECONDS = 120.0


class _PackPair(NamedTuple):
    old: RuleBase
    new: RuleBase
    is_first_version: bool  # the old revision lacks the pack, so `old` is the parent of `new`


def check(pack: RulesLike, *, inherited: bool = False, seconds: float = DEFAULT_TIMEOUT_SECONDS) -> Check:
    """Prove a pack's invariants; find ties, unfilled slots, ineffective rules, unused thresholds and failing examples.

    Parameters
    ----------
    pack : a name, a path, "REVISION:PATH" in git, or a `RuleBase`.
    inherited : whether to also check the parent packs for ineffective rules, unused thresholds and failing examples.
        They are always checked for violated invariants, ties and unfilled slots.
    seconds : the solver timeout.

    >>> from prepwise import audit
    >>> audit.check("base").passed
    True
    """
    from prepwise.audit.problems import find_problems

    return find_problems(load_pack(pack), seconds, inherited=inherited)


def diff(
    old: RulesLike,
    new: RulesLike | None = None,
    *,
    upgrade: bool = False,
    replay: str | os.PathLike[str] | None = None,
    corpus: str | os.PathLike[str] | None = None,
    max_loss: float | None = None,
    seconds: float = DEFAULT_TIMEOUT_SECONDS,
    **refitting: Any,
) -> Diff:
    """Prove that two packs make the same decisions, or list each difference.

    Parameters
    ----------
    old, new : each a name, a path, "REVISION:PATH" in git, or a `RuleBase`.
    upgrade : whether to load `new`, which defaults to `old`, with the installed packs instead of its pinned ones.
    replay : a decision log to replay with both packs.
    corpus : a directory of tables on which changed plans are refitted.
    max_loss : if set, the result has `passed` unless a table loses more points than this or the change is not `safe`.
    seconds : the solver timeout.
    refitting : options such as `models`, `datasets`, `rows` and `folds`, as for `prepwise.evaluator.standings.compare`.

    >>> from prepwise import audit
    >>> audit.diff("paper", "paper").verdict
    'equal'
    """
    from prepwise.audit.differences import find_differences

    if corpus is None and (max_loss is not None or refitting):
        option = min(refitting, default="max_loss")
        raise UsageError(f"{option} applies only with a corpus, but got corpus=None")
    if max_loss is not None and not max_loss >= 0:
        raise UsageError(f"max_loss must be a non-negative number, but got max_loss={max_loss}")
    packs = _load_pack_pair(old, new, upgrade)
    fields: dict[str, Any] = {"first_version": packs.is_first_version}
    if upgrade:
        fields["new"] = f"{packs.new.name} upgraded"
    if replay is not None:
        fields["replay"] = replay_log(packs.old, packs.new, replay)
    if corpus is not None:
        from prepwise.evaluator.corpus import compare_packs

        scores = compare_packs(packs.old, packs.new, corpus, **refitting).to_dict()
        fields["accuracy"] = Accuracy(corpus=os.fspath(corpus), max_loss=max_loss, **scores)
    return find_differences(packs.old, packs.new, seconds).model_copy(update=fields)


def _load_pack_pair(old: RulesLike, new: RulesLike | None, upgrade: bool) -> _PackPair:
    if new is None:
        if not upgrade:
            raise UsageError("diff requires a new pack, or upgrade=True (--upgrade), but got new=None")
        new = old
    if upgrade and isinstance(new, RuleBase):
        raise UsageError(f"upgrade=True reloads the pack and requires a name or path, but {new.name!r} is a RuleBase")
    new_rules = load_pack(new, unpinned=upgrade)
    try:
        return _PackPair(load_pack(old), new_rules, is_first_version=False)
    except NotInRevisionError as error:
        if isinstance(new, RuleBase) or error.path != Path(new).resolve():
            raise
        return _PackPair(RuleBase(new_rules.pack.parent or Pack("no rules")), new_rules, is_first_version=True)
