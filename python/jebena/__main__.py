"""The `jebena` command, and the links to it."""

import os
import signal
import sys

from . import _native


def _open_closed_streams() -> None:
    """Leads each closed standard stream to the null device, as the start of a Rust program does.

    A new file gets the lowest free descriptor. With standard error closed, an output would get number 2, and the
    diagnostics would be written into it.
    """
    standard_error = 2
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= standard_error:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def main() -> int:
    """Runs the tool that `sys.argv` names, and returns its exit status."""
    # Python's own handler for Ctrl-C would wait for the tool to return. The system's ends the process at once.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    _open_closed_streams()
    return _native.main(os.path.realpath(sys.argv[0]), sys.argv)


if __name__ == "__main__":
    import sysconfig

    # Under `python -m jebena` the first argument is this file, but `jebena link` needs the installed command.
    sys.argv[0] = os.path.join(sysconfig.get_path("scripts"), "jebena")
    sys.exit(main())
