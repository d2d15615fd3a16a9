"""What Windows does differently from Linux and macOS. ``posix.py`` says what each name is for."""

import sys

if sys.platform == "win32":
    from ctcasr.system.windows import *  # noqa: F403
else:
    from ctcasr.system.posix import *  # noqa: F403
