"""The average over all naive structures, in which each feature may lack its arc."""

from analytic.networks.averaged import expert_arc_priors
from analytic.networks.structures.base import Learned, Structure, Task
from analytic.spec import InputError, require_known


def learn(task: Task) -> Learned:
    naive, options = task.network, task.options
    features = [child for _, child in naive.arcs]
    named, default = options.arc_priors()
    require_known("feature", [*named, *options.expert], features)
    if not all(0 <= p <= 1 for p in (default, *named.values())):
        raise InputError("an arc prior must be from 0 to 1")
    naive.require_proper_prior()
    if options.penalty is None:
        return Learned([naive], arc_priors={name: named.get(name, default) for name in features})
    return Learned([naive], arc_priors=expert_arc_priors(features, options.expert, options.penalty))


_READS = ("arc_prior", "expert", "penalty")
STRUCTURE = Structure(
    learn, reads=_READS, counts_only=True, independent_features=True, averages_arcs=True
)
