"""The support desk's tools, and some that use the standard streams in every way."""

import atexit
import os
import subprocess
import sys
import threading

from support_tools import tools as desk
from toolbind import DataContent

print("noise at import")
subprocess.run([sys.executable, "-S", "-c", "import sys; print('noise from a child at import', sys.stdin.read())"])
atexit.register(print, "noise at exit")


def chatter() -> str:
    print("noise from print", end="")
    sys.__stdout__.write("noise from the original stdout")
    sys.__stdout__.flush()
    os.write(1, b"noise from the descriptor")
    thread = threading.Thread(target=print, args=["noise from a thread"])
    thread.start()
    thread.join()
    subprocess.run([sys.executable, "-S", "-c", "import sys; print('noise from a child', sys.stdin.read())"])
    return "quiet é"


def logo() -> DataContent:
    return DataContent(b"png", "image/png")


def crash() -> None:
    raise ValueError("bad \x1b[2J")


tools = [desk, chatter, logo, crash]
