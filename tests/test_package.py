import subprocess
import sys


def test_public_names_import_without_extras():
    script = "import sys; sys.modules.update(matplotlib=None, jinja2=None); from duelrank import *"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
