"""The program of one worker process: it takes a function and then its arguments from a pipe, one by one."""

import os
import pickle
import signal
import threading
from queue import SimpleQueue
from typing import IO, Any


def send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _serve() -> None:
    # What a library prints must not land in the pipe. And on Windows, a library that looks at
    # standard input as it loads would wait for the read that is pending there.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing, messages = os.open(os.devnull, os.O_RDWR), SimpleQueue[Any]()
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    # Windows sends Ctrl-C to every process of the console, and stopping is the parent's task.
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def listen() -> None:
        try:
            while True:
                messages.put(pickle.load(requests))
        finally:
            os._exit(1)  # the parent has gone, or must not be left waiting

    threading.Thread(target=listen, daemon=True).start()
    try:
        work = messages.get()
        while True:
            send(answers, work(messages.get()))
    finally:
        os._exit(1)


if __name__ == "__main__":
    _serve()
