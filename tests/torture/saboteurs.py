"""Clients with one planted bug each, which show that every check in the oracle can fail."""

import contextlib
import os
import signal
from time import monotonic, sleep

import attrs
import psutil

import paneproof as pp
import rig
from torture.arena import SLACK, TIMEOUT
from torture.clients import Interrupted, Paneproof


def terminate(pid):
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        if "tmux" in process.parent().name():
            process.terminate()
            for child in process.children():
                child.terminate()


class SignalsBeforeItsGuard(Paneproof):
    def end(self, pin, **options):
        if self.tmux.prove(pin).status == "live":
            sleep(0.05)
            terminate(pin.pid)
        return super().end(pin, **options)


class EndsDaemons(Paneproof):
    def end(self, pin, **options):
        with contextlib.suppress(pp.Error, psutil.Error):
            for process in self.tmux.processes(pin):
                if process.shared:
                    psutil.Process(process.pid).kill()
        return super().end(pin, **options)


class Lies(Paneproof):
    status = "gone"

    def prove(self):
        facts, _ = self.dice.choice(self.pins) if self.pins else self.pick()
        self.arena.note("proof", monotonic(), status=self.status, reason=None, **facts)


class NeverGivesUpHope(Lies):
    status = "live"


class ForgetsToReap(Paneproof):
    def end(self, pin, **options):
        return super().end(pin, **options | {"reap": False})


class StopsAfterTerm(Paneproof):
    def end(self, pin, **options):
        if options["reap"] and self.tmux.prove(pin).status == "live":
            terminate(pin.pid)
            sleep(0.02)
            raise Interrupted
        return super().end(pin, **options)


class ForgetsItsLedger(Paneproof):
    def spawn(self):
        with contextlib.suppress(pp.Error):
            self.tmux.spawn(rig.SLEEP, session="spawned", new_session=False)


class Dawdles(Paneproof):
    def sync(self):
        with self.timed(1):
            sleep(TIMEOUT + SLACK + 0.05)


class CrashesTheServer(Paneproof):
    def run(self):
        if self.slot == 0:
            os.kill(self.arena.server.pid, signal.SIGKILL)
        signal.pause()


class Talkative(Paneproof):
    """A client that only prompts and reads, so that a bug in those calls shows soon."""

    def steps(self):
        return {self.prompt: 1, self.read: 4}


class ForgetsThePrompt(Talkative):
    def submit(self, pin, text):
        return pp.Receipt("screen", 1, None)


class SubmitsTwice(Talkative):
    def submit(self, pin, text):
        super().submit(pin, text)
        return super().submit(pin, text)


class PressesUntilItIsSure(Talkative):
    def submit(self, pin, text):
        try:
            return super().submit(pin, text)
        finally:
            self.tmux.press(pin, *["Enter"] * 4, gap=0.05)


class AimsByIdAlone(Talkative):
    def submit(self, pin, text):
        sleep(0.1)
        return super().submit(pin.pane_id, text)


class WaitsForTheWrongThing(Talkative):
    def wait(self, pin, pattern, mark):
        return self.tmux.wait_for(pin, "never", timeout=0.05)


class NeverAdmitsALoss(Talkative):
    floods = 0.5

    def reading(self, pin, mark):
        return attrs.evolve(super().reading(pin, mark), lost=False)


BY_FAULT = {
    "wrong signals": SignalsBeforeItsGuard,
    "shared daemons lost": EndsDaemons,
    "false gone": Lies,
    "other false verdicts": NeverGivesUpHope,
    "false ok": ForgetsToReap,
    "abandoned kills": StopsAfterTerm,
    "lost debts": ForgetsItsLedger,
    "leaked panes": ForgetsItsLedger,
    "late calls": Dawdles,
    "server crashes": CrashesTheServer,
    "prompts lost in silence": ForgetsThePrompt,
    "prompts doubled": SubmitsTwice,
    "questions answered": PressesUntilItIsSure,
    "prompts to a stranger": AimsByIdAlone,
    "false or missed answers": WaitsForTheWrongThing,
    "lines skipped in silence": NeverAdmitsALoss,
}
