def test_counts(bench):
    assert bench.count("total") == 2749 + 4204
