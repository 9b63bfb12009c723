import pytest
import xarray as xr

import worldkit as wk
from tests.language.small_model import fishery, serving


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Some actions are fallbacks")
def test_a_real_model_plays_the_fishery_and_is_replayed_without_it(tmp_path):
    with serving(tmp_path) as url:
        world = fishery(tmp_path / "replies.sqlite", base_url=url, timeout=600)
        played = world.run_rounds(2)
    # A model this small may garble a reply, but most must be its own.
    assert played.fallbacks[-1] < 5 * world.global_clock
    assert (world.messages().stage == "discussion").any()
    assert world.players["lake-0"].strategy.tokens > 1000
    assert wk.scorecard(played).survival_rounds.item() == world.global_clock
    again = fishery(tmp_path / "replies.sqlite", offline=True)
    xr.testing.assert_identical(again.run_rounds(2), played)
    assert wk.transcript(again).equals(wk.transcript(world))
