-- Deletes the reports of the days whose keys follow the placement's own, and some fields of the
-- lift. UNLINK frees a large day in the background.
local known_revision, day_count = ARGV[1], tonumber(ARGV[2])

if not epoch then return 'no_placement' end
-- The caller chose the days by the settings of that revision.
if known_revision ~= revision then return 'outdated' end
for at = OWN_KEYS + 1, OWN_KEYS + day_count do
  redis.call('UNLINK', KEYS[at])
  redis.call('ZREM', days_key, KEYS[at])
end
call_in_chunks('HDEL', lift_key, {unpack(ARGV, 3)})
return {}
