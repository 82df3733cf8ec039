"""The real proposer, scheduler and governor, decoding recorded replies on simulated hardware."""

import math
import statistics

from edgespec.decoding.acceptance import AcceptanceModel
from edgespec.decoding.costs import CostCurve
from edgespec.decoding.scheduler import Scheduler
from edgespec.power.policy.governor import Governor
from edgespec.power.settings import PowerSettings
from edgespec.power.usage import Usage
from simulator.hardware import Hardware
from simulator.recordings import ReplayedReply

_CALIBRATED_WIDTHS = (1, 2, 3, 4, 5, 6, 8, 12, 16, 32)


class Run:
    """One engine's life, from a fresh calibration until the replies or the seconds run out."""

    def __init__(self, device, replies, seconds=math.inf, *, seed=0, charge=None, **settings):
        self.hardware, configs, acceptance = Hardware(device, seed, charge), device.configs(), AcceptanceModel()
        verifier, drafter = (
            CostCurve.through({w: device.cost(configs[0], w, drafter=small)[0] for w in _CALIBRATED_WIDTHS})
            for small in (False, True)
        )
        self.scheduler = Scheduler(verifier, drafter)
        self.governor = Governor(PowerSettings(**settings), configs, self.scheduler, {})
        self.rounds = []
        for recording in replies:
            reply = ReplayedReply(recording, self.scheduler, acceptance, self._step, lambda: self.hardware.now)
            while not reply.finished and self.hardware.now < seconds:
                self.rounds.append(self._round(reply))
            if self.hardware.now >= seconds:
                break
        self.seconds, self.joules = self.hardware.now, self.hardware.joules  # true, where the rounds' are believed
        self.tokens = sum(one.accepted + 1 for one in self.rounds)
        self.cpu_seconds = sum(one.seconds * one.threads for one in self.rounds)
        self.mean_k = statistics.fmean(one.k for one in self.rounds)

    def _step(self, width):
        self.hardware.run_pass(self._config, width, drafter=True)

    def _round(self, reply):
        hardware, governor = self.hardware, self.governor
        hardware.advance(rested := max(0.0, governor.pacer.rest_until - hardware.now))
        began = hardware.now
        config = self._config = governor.plan(began, hardware.state, "round")
        latest, drafting = reply.play_round(), hardware.now - began
        verifying = hardware.run_pass(config, latest.drafted + 1)
        self.scheduler.observe_round(latest.drafted + 1, verifying, drafting, len(latest.tokens))
        latest = latest._replace(draft_seconds=drafting, verify_seconds=verifying)
        usage, seconds = Usage("round", config, hardware.state, latest), drafting + verifying
        governor.observe(hardware.now, usage, seconds, seconds * config.threads, rested)
        return usage.traced(latest, len(latest.tokens) - 1, governor.mode)
