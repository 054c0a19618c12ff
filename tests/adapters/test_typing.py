import subprocess
import sys
from pathlib import Path


def test_users_code_passes_our_values_to_the_sdks_without_casts():
    usage = Path(__file__).with_name("typed_usage.py")
    done = subprocess.run([sys.executable, "-m", "mypy", "--strict", usage], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
