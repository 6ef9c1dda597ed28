import pytest
from click.testing import CliRunner

from omsfast.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in a scratch folder, expecting an exit status and no traceback."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, status=0, input=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def indexed(run, folder):
    run("index", folder, "-o", "index")
