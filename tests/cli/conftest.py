import pytest
from typer.testing import CliRunner

from cuelight.cli.commands import app


@pytest.fixture
def cuelight(tmp_path, monkeypatch):
    """Runs a command in this process, in the test's folder. Returns its output, or its error."""
    monkeypatch.chdir(tmp_path)

    def run(line, exit_code=0):
        result = CliRunner().invoke(app, line, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result.stderr if exit_code else result.stdout

    return run
