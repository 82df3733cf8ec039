"""What `--draft auto` means for a verifier: its stored pairing, or else the catalogue's drafter."""

import logging
import time
from pathlib import Path

from edgespec.errors import EdgespecError
from edgespec.model import Model
from edgespec.opening import DraftSource, Opener
from edgespec.pairing.records import Pairing, Pairings, best_source
from edgespec.store import default_drafter

log = logging.getLogger("edgespec")

# Someone is waiting for a reply, so pairing again gets this long for writing, and as long again for the drafters.
_BRIEF_SECONDS = 6.0


def choose(
    opener: Opener, model: str, verifier: Path, pairing: Pairing | None, *, offline: bool = False
) -> DraftSource:
    """`model` is the verifier as it was named."""
    best = best_source(pairing.ranking) if pairing else "memory"
    if best != "memory" or not (name := default_drafter(model)):
        return best
    try:
        usual = opener.find_drafter(name, verifier, offline=offline)
    except EdgespecError as error:
        if not opener.of_drafter.provider.is_cpu:
            raise  # it has been asked for
        if not offline:  # the output is the same without it, and in the field a slower report beats none
            log.warning("drafting from memory alone: %s", error)
        return "memory"
    was_beaten = pairing and any(one.source == usual.resolve() for one in pairing.ranking)
    return "memory" if was_beaten and opener.of_drafter.provider.is_cpu else usual


def pair_again(opener: Opener, verifier: Model, outdated: Pairing) -> Pairing | None:
    """Briefly, among the same candidates. None if that fails."""
    from edgespec.pairing.ranking import Trial
    from edgespec.suites import load_suite

    path, deadline = verifier.backend.path, time.monotonic() + 2 * _BRIEF_SECONDS
    log.warning("%s or a drafter has changed, so they are paired again, briefly; `edgespec pair` is surer", path.name)
    candidates = {one.source: str(one.source) for one in outdated.ranking}
    del candidates["memory"]
    try:
        trial = Trial(opener, verifier, {"general": load_suite("general")}, _BRIEF_SECONDS, lambda line: None)
        ranked = trial.rank(candidates, deadline).ranked
    except EdgespecError as error:
        log.warning("they could not be paired: %s", error)
        return None
    try:
        Pairings(opener.home, opener.setting).save(path, ranked)
    except OSError as error:
        log.warning("the pairing was not stored: %s", error.strerror)
    return Pairing(ranked, outdated=False)
