"""What a whole process goes through: Ctrl-C, and being forked."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and fork")


def output_of(program):
    opening = "import asyncio, ctypes, os, signal\nfrom toolbind import FunctionCallContent, Toolset\n"
    done = subprocess.run([sys.executable, "-c", opening + program], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_an_async_tool_cleans_up_before_ctrl_c_reaches_a_sync_caller():
    program = """
signal.signal(signal.SIGINT, signal.default_int_handler)

async def write():
    try:
        await asyncio.sleep(0.1)
        os.kill(os.getpid(), signal.SIGINT)
        await asyncio.sleep(30)
    finally:
        await asyncio.sleep(0.1)
        print("cleaned")

try:
    Toolset([write]).call([FunctionCallContent("1", "write")])
except KeyboardInterrupt:
    print("interrupted")
"""
    assert output_of(program) == ["cleaned", "interrupted"]


def test_a_child_that_was_forked_in_c_starts_its_own_threads():
    program = """
async def on_loop():
    return "a"

def on_thread():
    return "b"

def use():
    tools = Toolset([on_loop, on_thread])
    (first,) = tools.call([FunctionCallContent("1", "on_loop")])
    (second,) = asyncio.run(tools.acall([FunctionCallContent("2", "on_thread")]))
    print(first.text + second.text, flush=True)

use()
asyncio.run(asyncio.sleep(0.2))  # until the threads are idle, and want no lock
if ctypes.PyDLL(None).fork():
    os.wait()
else:
    signal.alarm(20)
    use()
    os._exit(0)
"""
    assert output_of(program) == ["ab", "ab"]
