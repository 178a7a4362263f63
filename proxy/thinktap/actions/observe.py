"""What an action would have done, on a route where it is off."""

from thinktap.config import Route
from thinktap.exchange import Action, ActionResult, Choice


def observed_action(route: Route, choice: Choice) -> Action | None:
    for finding in choice.findings:
        if finding.conclusive and finding.kind != "server_stop":
            action = "refuse" if finding.kind == "tool_loop" else "cut"
            return Action(action=action, result=ActionResult.OBSERVED)
    return None
