import os

import pytest

from harness import Developer


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    assert os.getuid() != 0, "these tests show what an ordinary user gets; use `make e2e`"
    folder = tmp_path_factory.mktemp("cache")
    (folder / "agent-jail/images").mkdir(parents=True)
    (folder / "agent-jail/images/debian").symlink_to(os.environ["JAIL_IMAGE"])
    return folder


@pytest.fixture
def dev(tmp_path, cache):
    developer = Developer(tmp_path, cache)
    developer.new_project()
    yield developer
    developer.leave()


@pytest.fixture(scope="module")
def shared(tmp_path_factory, cache):
    """A developer for all the tests in a file, which spares each a boot."""
    developer = Developer(tmp_path_factory.mktemp("shared"), cache)
    developer.new_project()
    yield developer
    developer.leave()


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that take minutes without KVM")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: skipped without --slow")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("slow; E2E=--slow runs it")


def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):
        return
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors, skipped = (len(stats.get(key, [])) for key in ("passed", "failed", "error", "skipped"))
    print(f"e2e: {passed} passed, {failed + errors} failed, {skipped} skipped")
