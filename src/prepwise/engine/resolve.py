"""Conflict resolution: assign each slot the highest-priority proposal that no rule forbids."""

from collections.abc import Callable, Sequence

from prepwise.core.plan import DROP, NONE, Chain
from prepwise.core.trace import Decision, Loser
from prepwise.engine.chain import make_tie_error
from prepwise.engine.errors import UnfilledSlotError
from prepwise.rules.rule import Rule
from prepwise.steps.catalogue import describe_chain


def list_step_keys(slot: str, chain: Chain) -> list[tuple[str, str]]:
    """Return the (slot, step name) pairs of `chain`, as used in `Rule.forbids`. An empty chain has the name `NONE`."""
    return [(slot, step.name) for step in chain] or [(slot, NONE)]


def find_forbidding_rule(fired_rules: Sequence[Rule], slot: str, chain: Chain) -> Rule | None:
    """Return the first rule that forbids a step of `chain`, or that forbids an empty `slot` if `chain` is empty."""
    step_keys = list_step_keys(slot, chain)
    return next((rule for rule in fired_rules if not rule.forbids.isdisjoint(step_keys)), None)


def resolve_slots(fired_rules: Sequence[Rule], slots: Sequence[str], subject: str) -> dict[str, Decision]:
    """Return the decisions for a column or the table, which error messages call `subject`.

    `fired_rules` must be sorted by descending priority. The slots after a `drop` step are not resolved.
    """
    forbidding_rules = [rule for rule in fired_rules if rule.forbids]
    forbidden_keys = set().union(*(rule.forbids for rule in forbidding_rules))

    def find_forbidder(slot: str, chain: Chain) -> Rule | None:
        if forbidden_keys.isdisjoint(list_step_keys(slot, chain)):
            return None
        return find_forbidding_rule(forbidding_rules, slot, chain)

    proposing_rules = [rule for rule in fired_rules if rule.proposes]
    decisions = {}
    for slot in slots:
        candidates = [rule for rule in proposing_rules if slot in rule.proposes]
        decision = _resolve_slot(candidates, find_forbidder, slot, subject)
        if decision:
            decisions[slot] = decision
            if decision.steps and decision.steps[0].name == DROP:
                break
    return decisions


def _resolve_slot(
    candidates: list[Rule], find_forbidder: Callable[[str, Chain], Rule | None], slot: str, subject: str
) -> Decision | None:
    winner: Rule | None = None
    rejected = []
    for rule in candidates:
        chain = rule.proposes[slot]
        forbidding_rule = find_forbidder(slot, chain)
        if not forbidding_rule:
            if not winner:
                winner = rule
                continue
            if rule.priority == winner.priority and chain != winner.proposes[slot]:
                values = describe_chain(winner.proposes[slot]), describe_chain(chain)
                raise make_tie_error(winner, rule, slot, f"slot {slot} of {subject}", values)
        rejected.append(Loser(rule=rule.id, steps=chain, forbidden_by=forbidding_rule.id if forbidding_rule else None))
    if winner:
        return Decision(steps=winner.proposes[slot], rule=winner.id, losers=tuple(rejected))
    requiring_rule = find_forbidder(slot, ())
    if requiring_rule:
        message = f"no rule gives {subject} a valid step for slot {slot}, which {requiring_rule.id} requires"
        for proposal in rejected:
            message += f"; {proposal.forbidden_by} forbids {describe_chain(proposal.steps)}"
        raise UnfilledSlotError(message, slot)
    return Decision(losers=tuple(rejected)) if rejected else None
