"""Timing and peak memory."""

import multiprocessing
import threading
import time
import timeit
from concurrent.futures import ProcessPoolExecutor

import psutil


def timed(call, *arguments):
    """The result and the seconds of one call."""
    started = time.perf_counter()
    result = call(*arguments)
    return result, time.perf_counter() - started


def best_time(call, *arguments, seconds=0.3):
    """The least seconds for a call, over repeats that fill about `seconds`."""
    once = timed(call, *arguments)[1]
    if once > seconds:
        return once
    number = max(1, int(seconds / 5 / timed(call, *arguments)[1]))
    return min(timeit.repeat(lambda: call(*arguments), number=number, repeat=5)) / number


def watched(call, *arguments):
    """The result, the seconds, and the peak MB of resident memory beyond that at the start."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    result, seconds = timed(call, *arguments)
    done.set()
    watcher.join()
    return result, seconds, (max(*sizes, process.memory_info().rss) - sizes[0]) / 1e6


def apart(call, *arguments):
    """The result of a call in a fresh process, where no earlier work has left memory to reuse."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(call, *arguments).result()
