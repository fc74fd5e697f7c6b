"""The program of one worker process: it takes a function and then its arguments from a pipe, one by one."""

import os
import pickle
import shutil
import signal
import sys
import threading
import time
from queue import SimpleQueue
from typing import IO, Any, NoReturn

_GRACE_S = 5  # to unwind in, once the parent has gone


def send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _serve(scratch: str) -> None:
    # What a library prints must not land in the pipe. And on Windows, a library that looks at
    # standard input as it loads would wait for the read that is pending there.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing, messages = os.open(os.devnull, os.O_RDWR), SimpleQueue[Any]()
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    # Windows sends Ctrl-C to every process of the console, and stopping is the parent's task.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))

    def leave() -> NoReturn:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)

    def listen() -> None:
        try:
            while True:
                messages.put(pickle.load(requests))
        finally:
            signal.raise_signal(signal.SIGTERM)
            messages.put(None)
            time.sleep(_GRACE_S)
            leave()

    threading.Thread(target=listen, daemon=True).start()
    try:
        work = messages.get()
        for argument in iter(messages.get, None):
            send(answers, work(argument))
    finally:
        leave()


if __name__ == "__main__":
    _serve(sys.argv[1])
