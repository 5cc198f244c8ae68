"""Python code on a second core, in a copy of this process.

A thread would share the interpreter's lock, and a new interpreter takes seconds to load what a
fork has already. `multiprocessing` would refuse within its own pools' workers.
"""

import copyreg
import fcntl
import gc
import io
import os
import pickle
import signal
import threading
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.batches import batches

_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")

_BATCH_ITEMS = 8
# Linux's usual limit. It lets either side run ahead while the other has a slow stretch.
_PIPE_BYTES = 2**20


def may_fork() -> bool:
    """Tell whether only daemons, such as a progress bar's, run beside this thread.

    A lock that another thread holds, such as the compiler's, would never be released in the fork.
    """
    return all(each.daemon or each is threading.current_thread() for each in threading.enumerate())


def consume_in_fork(
    consume: Callable[[Iterator[_Item]], _Outcome], items: Iterable[_Item]
) -> _Outcome:
    """Return `consume(items)`, which a fork runs while this process produces the items.

    Only files, the outcome or an exception come back from it, and it is gone once this returns or
    raises. It must take no lock that another thread may hold, and so must not print.
    """
    (received, sent), (answer, answering) = Pipe(duplex=False), Pipe(duplex=False)
    with suppress(OSError):
        fcntl.fcntl(sent, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    # The fork never sees a signal, or Ctrl-C would unwind this process's stack in it too.
    pid, mask = 0, signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # Of other threads' locks.
            pid = os.fork()
        if not pid:
            _serve(consume, received, answering, others=(sent, answer))
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        received.close()
        answering.close()
        _send(items, sent)
        return _answer(answer)  # type: ignore[no-any-return]
    finally:
        if pid:
            # Where the caller ignores SIGCHLD, the system has reaped it.
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
        for end in (received, sent, answer, answering):
            end.close()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _send(items: Iterable[object], pipe: Connection) -> None:
    for batch in batches(items, lambda _: 1, _BATCH_ITEMS):
        pickler = pickle.Pickler(data := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
        pickler.dispatch_table = copyreg.dispatch_table | {np.ndarray: _reduce_array}
        pickler.dump(batch)
        try:
            pipe.send_bytes(data.getbuffer())
        except BrokenPipeError:  # The fork has failed, and its answer says why.
            return
    with suppress(BrokenPipeError):
        pipe.send(None)


def _reduce_array(array: NDArray[Any]) -> tuple[Any, ...]:
    """For small arrays of numbers, this is several times as fast as NumPy's own."""
    return np.ndarray, (array.shape, array.dtype, bytearray(array.tobytes()))


def _answer(pipe: Connection) -> Any:
    try:
        outcome, error = pipe.recv()
    except EOFError:
        raise GazeFusionError(
            "the second process of this command has died, perhaps for lack of memory. "
            "GAZE_FUSION_CORES=1 keeps all the work in one."
        ) from None
    if error:
        raise error[0] from RuntimeError(error[1])
    return outcome


def _serve(
    consume: Callable[[Iterator[Any]], object],
    items: Connection,
    answer: Connection,
    others: Iterable[Connection],
) -> NoReturn:
    """If the first process is killed, its end of the pipe closes, which ends this one too."""
    try:
        gc.freeze()  # The first process's garbage may have finalisers that remove its files.
        for end in others:
            end.close()
        answer.send((consume(item for batch in iter(items.recv, None) for item in batch), None))
    except Exception as error:  # noqa: BLE001
        items.close()
        answer.send((None, (error, traceback.format_exc())))
    finally:
        os._exit(0)
