import subprocess
import sys

from apps.workbench.locations import ROOT

PROGRAM = """
import gc, sys
from apps.gradio_ui.starting import import_gradio
stubs, finders = [], list(sys.meta_path)
sys.addaudithook(lambda event, args: event == "open" and str(args[0]).endswith(".pyi") and stubs.append(args))
import_gradio()
import gradio
assert not stubs, stubs
assert gc.isenabled() and sys.meta_path[0] is finders[0]
print(*gradio.Button.EVENTS)
"""


def test_gradio_is_imported_whole_and_its_type_stubs_are_not_touched():
    assert "click" in subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=ROOT, text=True).split()
