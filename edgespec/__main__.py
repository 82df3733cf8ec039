"""Where the command starts. Nothing slow is imported until Ctrl-C is handled."""

import os
import signal
import sys

_INTERRUPTED = 130


def main() -> int:
    # Raised inside an import, KeyboardInterrupt may be dropped, or come out as another error.
    usual = signal.getsignal(signal.SIGINT)
    if usual is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda *_: os._exit(_INTERRUPTED))
    from edgespec import cli

    try:
        signal.signal(signal.SIGINT, usual)
        return cli.main()
    except KeyboardInterrupt:
        return _INTERRUPTED


if __name__ == "__main__":
    sys.exit(main())
