import os
import subprocess
import sys
from pathlib import Path

import forking
import polars as pl
import pytest
from threadpoolctl import threadpool_limits

ROOT = Path(__file__).parent.parent
DEMO = ROOT / "testdata" / "demo"
COMMAND = str(Path(sys.executable).with_name("gwastool"))


def gwastool(*arguments, status=0, cwd=None, **popen):
    """Run the command and check its exit status. With options for `Popen`, it starts from nothing."""
    words = [COMMAND, *map(str, arguments)]
    if popen:
        done = subprocess.run(words, capture_output=True, text=True, cwd=cwd, **popen)
    else:
        done = forking.run(words, cwd)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def table(path):
    return pl.read_csv(path, separator="\t", null_values="NA", quote_char=None, infer_schema_length=None)


@pytest.fixture(scope="session")
def validation_data():
    """The folder that holds panels/ and reference/."""
    folder = os.environ.get("GWASTOOL_VALIDATION_DATA")
    if not folder:
        pytest.skip("GWASTOOL_VALIDATION_DATA is unset, so the real panels and reference values are absent")
    return Path(folder)


@pytest.fixture(scope="module", autouse=True)
def one_blas_thread(request):
    """As in the commands. Python's functions must see to that themselves."""
    with threadpool_limits(None if request.module.__name__ == "test_python" else 1):
        yield
