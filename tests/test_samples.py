import pandas as pd
import pytest

import acb
from simulator.__main__ import write_samples


@pytest.mark.slow
def test_the_simulator_makes_the_committed_samples(tmp_path):
    write_samples(tmp_path)
    for path in acb.SAMPLE, acb.FAULTY_SAMPLE:
        made, kept = acb.load(tmp_path / path.name, text=True), acb.load(path, text=True)
        for frame in "conversations", "messages", "token_usage_records", "requests":
            pd.testing.assert_frame_equal(getattr(made, frame), getattr(kept, frame))
        assert path.stat().st_size <= 2_000_000 and kept.details["turns_linked_share"] == 1
    assert acb.pruning(tmp_path / "screens").equals(acb.pruning())


def test_the_sample_is_within_two_points_of_the_published_rates(sample):
    found = acb.findings(sample).table.value
    published = {
        "first_request": (0, 0),
        "short": (75, 89),
        "long": (94, 99),
        "after_summary": (51.97, 51.97),
    }
    published |= {
        "regular": (94.05, 94.05),
        "dip_cost": (4, 5),
        "think_early": (0, 0),
        "think_middle": (26, 26),
        "think_late": (60, 100),
    }
    assert [
        name
        for name, (low, high) in published.items()
        if not low - 2 <= 100 * found[name] <= high + 2
    ] == []
    assert found.uncached_ratio == pytest.approx(4.1, abs=0.1)
    assert "simulated to match" in repr(acb.findings(sample, "long"))


def test_each_planted_fault_is_found_in_its_own_chat(faulty):
    rows = acb.misses(faulty).merge(faulty.conversations[["conversation_id", "number"]])
    found = rows.groupby("cause").number.agg(set).drop(["none", "cold_start", "summary"]).to_dict()
    assert found == {
        "prefix_changed": {1, 2, 3, 4, 5, 6},
        "expired": {11},
        "model_switch": {12},
        "history_rewritten": {13},
        "unknown": {14},
    }
