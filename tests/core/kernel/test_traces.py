import json

import pytest

from tests.core.kernel.loops import settle
from tests.core.kernel.scenario import Player
from tests.shared import SHARED, conformance

TRACES = SHARED / "spec" / "kernel-traces.json"
SCENARIOS = json.loads(TRACES.read_bytes())["scenarios"] if TRACES.is_file() else []


@conformance
@pytest.mark.parametrize("scenario", SCENARIOS, ids=[scenario["id"] for scenario in SCENARIOS])
async def test_the_kernel_does_what_was_recorded(scenario, tasks):
    player = Player(scenario)
    for step in scenario["steps"]:
        player.start(step["do"])
        await settle()
        seen = {
            "log": sorted(player.log) if "unordered" in step else player.log,
            "errors": sorted(player.errors),
            "states": {name: fiber.state.name for name, fiber in player.fibers.items()},
            "moves": {name: player.moves[name] for name in scenario.get("watch", ())},
        }
        assert seen == {"errors": [], "states": {}, "moves": {}, **step["expect"]}, step["do"]
        for chain in step.get("unordered", ()):
            remaining = iter(player.log)
            assert all(line in remaining for line in chain), player.log
