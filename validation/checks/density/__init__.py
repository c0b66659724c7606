"""The density check: log p - log q is constant exactly when the claim q is the posterior.

p is the model's prior times likelihood. The two *sides* are p and q, and the *gap* is the
difference of their logs. The *centre* is a typical point, and the *bulk* are points where there is
mass. A point's *depth* is how far its log density lies below the centre's. A point is *shared* if
both sides are positive there, and *one-sided* if only one is.
"""
