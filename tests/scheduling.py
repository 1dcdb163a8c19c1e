"""The pytest plugin that orders slow tests for `--dist loadgroup`, which gives each free worker the next in line."""

from collections import Counter

import pytest


def pytest_collection_modifyitems(items):
    """Tests with a timeout of their own go first and quick ones last, so that no long test is left to run alone."""
    seen_in_file, places = Counter(), {}
    for item in items:
        if shares_set_up := shares_a_fixture(item):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
        is_quick = item.get_closest_marker("slow") is None
        # Files take turns, or the workers would all start browsers, or all start tournaments, at the same time.
        seen_in_file[item.path, is_quick] += 1
        turn = 0 if shares_set_up else seen_in_file[item.path, is_quick]
        places[item] = (-own_timeout(item), is_quick, turn)
    items.sort(key=places.get)


def own_timeout(item):
    marker = item.get_closest_marker("timeout")
    return marker.args[0] if marker and marker.args else 0


def shares_a_fixture(item):
    """Such tests stay on one worker, since each worker would set the fixture up again."""
    return any(each[-1].scope in ("module", "class") for each in item._fixtureinfo.name2fixturedefs.values())
