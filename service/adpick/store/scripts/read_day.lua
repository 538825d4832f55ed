-- Runs HSCAN or HMGET on one day's report. It refuses if the day has been dropped since the
-- reader began, so that a report which lacks rows never passes for a whole one.
local day_key, known_first_epoch, command = KEYS[OWN_KEYS + 1], ARGV[1], ARGV[2]

if not epoch then return 'no_placement' end
if known_first_epoch ~= first_epoch or not redis.call('ZSCORE', days_key, day_key) then
  return 'outdated'
end
return redis.call(command, day_key, unpack(ARGV, 3))
