"""A local worker process. Tasks come in on stdin, results go out on stdout, and all printing goes to its log."""

import faulthandler
import os
import pickle
import queue
import sys
import threading
from typing import IO, Any


def _listen(requests: IO[bytes], tasks: queue.SimpleQueue[Any]) -> None:
    """The pipe closes when the command ends in any way, even by kill -9, and so no worker outlives it."""
    try:
        while True:
            tasks.put(pickle.load(requests))
    finally:
        if hasattr(os, "killpg"):
            os.killpg(0, 9)  # with any processes that a model started
        os._exit(0)


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable()
    tasks: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, tasks), daemon=True).start()

    from foldstack.training.fold import execute

    while True:
        cache, payload = tasks.get()
        result = execute(cache, payload, lean="--lean" in sys.argv)
        sys.stdout.flush()
        pickle.dump(result, replies)
        replies.flush()


if __name__ == "__main__":
    main()
