from dls_core.quality.rules.thresholds import shown


def test_a_percentage_is_never_rounded_to_all_or_none():
    assert [shown(share) for share in (0, 0.00002, 99.99998, 100)] == ["0", "2e-05", "99.99998", "100"]
