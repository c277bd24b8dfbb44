"""agent.py SEED [ANSWERS]: the benchmark's stand-in for an agent.

After each prompt it redraws a spinner ten times a second for one to two seconds, streams ten lines,
and says when it finished. Given ANSWERS, it gives that many unprompted, and exits.
"""

import os
import random
import sys
import time
import tty

dice, unprompted = random.Random(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0


def say(text):
    os.write(1, text.replace("\n", "\r\n").encode())


def answer(number):
    say("\n")
    for tick in range(dice.randint(10, 20)):
        say(f"\r{'|/-*'[tick % 4]} Working ({tick // 10}s, esc to interrupt)")
        time.sleep(0.1)
    say("\r\033[K")
    for line in range(10):
        say(f"line {line} of answer {number}: some words that an agent might say\n")
        time.sleep(dice.uniform(0.01, 0.04))
    say(f"at {time.monotonic():.6f} finished {number}.\n> ")


tty.setraw(0)
say("> ")
for number in range(unprompted or 10**9):
    while not unprompted and not (typed := os.read(0, 4096) or sys.exit()).endswith(b"\r"):
        say(typed.decode())
    answer(number)
