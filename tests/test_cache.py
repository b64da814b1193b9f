from collector_svc.cache import Cache


def test_it_stays_within_its_limit_and_keeps_what_is_in_use():
    computed = []
    cache = Cache(lambda key: computed.append(key) or key.upper(), 100, lambda key, _: len(key))
    for number in range(200):
        assert (cache["hot"], cache[f"k{number:04}"]) == ("HOT", f"K{number:04}")
        assert sum(map(len, [*cache, *cache._older])) <= 100
    assert (computed.count("hot"), cache.misses) == (1, 201)


def test_an_entry_that_is_too_large_is_computed_and_not_kept():
    cache = Cache(str.upper, 100, lambda key, _: len(key), largest=10)
    assert cache["x" * 11] == "X" * 11 and not cache
