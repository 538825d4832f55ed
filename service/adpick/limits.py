"""The limits that callers can run into."""

# Also the rule for zones, label keys and campaigns.
PLACEMENT_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
ATTRIBUTE_NAME = r"^[A-Za-z][A-Za-z0-9_-]{0,31}$"
BODY_BYTES = 1 << 20
CANDIDATES = 10_000
REWARDS_PER_BATCH = 1_000
SELECTIONS_PER_BATCH = 1_000
SLOTS = 20
ATTRIBUTES = 12
# Removed attributes that requests may go on sending.
FORMER_ATTRIBUTES = 1_000
# Of a context value or a label.
VALUE_LENGTH = 128
ZONES = 256
LABELS = 8
CAMPAIGNS = 1_000
# The distinct names that a placement may ever have had.
KNOWN_ZONES = 4_096
KNOWN_LABELS = 1_000
REPORT_DAYS = 800
REWARD_MAGNITUDE = 1e15
# What one reward can earn. It only keeps absurd bids from making a sum infinite.
REVENUE_MAGNITUDE = 1e100
PRIOR_COUNT = 1e12
REWARD_WINDOW_SECONDS = 30 * 86_400
# Also how long refunds are taken, and conversions' ids remembered.
CONVERSION_WINDOW_SECONDS = 90 * 86_400
CONVERSION_ID_LENGTH = 64
LOG_MEGABYTES = 100_000
LOG_PAGE_EVENTS = 10_000
# A page of the log ends with the event that takes it past this size.
LOG_PAGE_BYTES = 8 << 20
LOGGED_CANDIDATES = 1_000
# Part of the stored format: an ad's number ends in its five-digit row.
ADS_PER_PLACEMENT = 100_000

# What one worker takes on before it answers 503.
REQUESTS_IN_FLIGHT = 4_096
BODY_BYTES_IN_FLIGHT = 64 * BODY_BYTES
QUEUED_REPORTS = 32
HELD_SELECTIONS = 2_000_000
HELD_REWARDS = 200_000
# Beyond this, held selections are still counted, but the log misses them.
HELD_LOG_BYTES = 256 << 20
# These two apply to each of its placements.
QUEUED_DRAWS = 50_000_000
QUEUED_REWARDS = 100_000

# What one worker mirrors before it forgets the idle placements that it served longest ago.
MIRRORED_PLACEMENTS = 10_000
MIRRORED_ADS = 500_000
