-- Returns the number of rows in each of the days whose keys follow the placement's own, and how
-- many rows have ever been removed.
local day_count = tonumber(ARGV[1])

if not epoch then return 'no_placement' end
local counts = {}
for at = 1, day_count do counts[at] = redis.call('HLEN', KEYS[OWN_KEYS + at]) end
return {counts, redis.call('HGET', head_key, 'removed_rows') or '0'}
