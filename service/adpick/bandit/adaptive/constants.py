"""Every constant that was tuned in simulation. docs/model.md has the formulas that use them."""

# The pool: the most clicks that it may be worth. More would hide one good ad among equal ones.
POOL_CLICKS = 12.0

# The level: the variance of its drift over the whole history, that of a jump, and the χ² that a
# jump needs.
DRIFT_VARIANCE = 0.002
JUMP_VARIANCE = 2.0
JUMP_EVIDENCE = 12.0
# The variance of its drift over the periods that still await clicks.
LATE_VARIANCE = 0.1
# A period whose click rate is over this many times the usual one counts for less.
BURST = 3.0
# The prior variance of the log odds that an ad loses for each unit of log(1 + clicks / 1000).
WEAR_VARIANCE = 0.01

# How many changes of each kind a history is expected to hold, besides as many as it has shown.
CHANGE_RATE = 0.01
# What the evidence from before an ad's change weighs in the fit of its affinities.
FORMER_WEIGHT = 0.1

# The prior odds that an attribute or pair has no affinities, and otherwise their median standard
# deviation. A pair's is half of this.
NO_EFFECT_ODDS = 0.2
AFFINITY_SD = 0.3
# The median standard deviation of what an ad's labels together add to its intercept, and to an
# affinity.
LABEL_SD = 0.3
LABEL_AFFINITY_SD = 0.15
# The most that what a value adds for all ads may vary. Otherwise one ad's strong tastes could pass
# for everyone's, and no other ad would be tried where that one fails.
MOST_SHARED_VARIANCE = 1.0

# The exploration bonus, in standard deviations, is
#     (BOLDNESS + FEW_ADS / ads) × √log(1 + horizon / the ad's clicks at the pool's rate)
# and the horizon is
#     HORIZON × (the clicks so far at the pool's rate + HEAD_START / ads)
BOLDNESS = 0.58
FEW_ADS = 0.5
# The same for an affinity, with its share of the horizon.
AFFINITY_BOLDNESS = 0.72
HORIZON = 0.2
HEAD_START = 500_000.0
# Of all trials, the share that the ads may have for retrials, in case one has changed unseen.
RETRIAL = 0.001
# An ad that has changed is also tried at its former rate, which is worth this many clicks.
FORMER_CLICKS = 4.0
# How far the pool yields for each squared deviation, since real rates have heavier tails.
DISTRUST = 0.7
# The bonus does the exploring, so draws vary by only this share of an ad's standard deviation,
# and of the bonus for its affinities.
WIDTH = 0.1
AFFINITY_WIDTH = 0.25

# Conversions are expected to follow the clicks' weights with this slope, give or take that.
SLOPE, SLOPE_SD = 0.5, 0.5
# The median standard deviation of the log of an ad's mean order.
ORDER_SD = 0.15
# An order counts as at most this many times its ad's mean × √(its ad's orders + 1).
ORDER_CAP = 1.5
# The placement's share of refunds is worth this many of an ad's own orders.
REFUND_ORDERS = 8.0
