"""`delegate-uci`: `delegate uci` as a program, for a GUI that passes no arguments."""

import os
import sys


def main() -> None:
    os.execv(sys.executable, [sys.executable, "-P", "-m", "delegate", "uci", *sys.argv[1:]])
