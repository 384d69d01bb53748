"""The first process inside bubblewrap: it runs a command, and hands the harness sockets.

A socket belongs for life to the network in which it was made. With those from here, the harness
listens and connects on the sandbox's loopback, which has no other way out. This file runs as a
script, and imports little so that it starts quickly.
"""

import _thread
import os
import signal
import socket
import sys

WANT_SOCKET, START = b"s", b"g"
_COMMAND_NOT_FOUND = 127


def hand_out_sockets(harness: socket.socket) -> None:
    while harness.recv(1) == WANT_SOCKET:
        with socket.socket() as fresh:
            socket.send_fds(harness, [b"."], [fresh.fileno()])


def main(address: str, command: list[str]) -> int:
    harness = socket.socket(socket.AF_UNIX)
    harness.connect(address)
    hand_out_sockets(harness)  # Until its services listen.
    _thread.start_new_thread(hand_out_sockets, (harness,))
    try:
        usual = [signal.SIGTERM, signal.SIGPIPE, signal.SIGXFSZ]
        child = os.posix_spawnp(command[0], command, os.environ, setsigdef=usual)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr, flush=True)
        return _COMMAND_NOT_FOUND
    ended = 0
    while ended != child:  # Orphans are ours to reap.
        ended, status = os.wait()
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    os._exit(main(sys.argv[1], sys.argv[2:]))
