"""4 hidden states on 1,000,000 steps, beside the faster of hmmlearn's two modes."""

from functools import partial

import numpy as np
from hmmlearn.hmm import CategoricalHMM
from measuring import best, show

from analytic.markov import HiddenMarkov


def main() -> None:
    rng = np.random.default_rng(0)
    start, transition, emission = (
        rng.dirichlet(np.ones(k), n) for n, k in ((1, 4), (4, 4), (4, 6))
    )
    ours = HiddenMarkov(start=start[0], transition=transition, emission=emission)
    peers = [CategoricalHMM(4, n_features=6, implementation=mode) for mode in ("log", "scaling")]
    for peer in peers:
        peer.startprob_, peer.transmat_, peer.emissionprob_ = start[0], transition, emission
    seen = rng.integers(6, size=1_000_000)
    for own, other in (
        ("log_likelihood", "score"),
        ("smooth", "predict_proba"),
        ("best_path", "predict"),
    ):
        theirs = min(best(partial(getattr(peer, other), seen[:, None])) for peer in peers)
        show(own, best(partial(getattr(ours, own), seen)), theirs)


if __name__ == "__main__":
    main()
