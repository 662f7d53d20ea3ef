"""The `jebena` command, and the links to it."""

import os
import signal
import sys

from . import _native


def main() -> int:
    # Python's own handler would wait for the tool to return.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(os.path.realpath(sys.argv[0]), sys.argv)


if __name__ == "__main__":
    import sysconfig

    sys.argv[0] = os.path.join(sysconfig.get_path("scripts"), "jebena")
    sys.exit(main())
