-- Returns a stretch of the journal and of the new values, both counted from the last review.
-- A reader that names itself takes a lease, so that no other worker makes the same review.
local based_on, first, last = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local reader, lease_ms = ARGV[4], ARGV[5]

if not epoch then return 'no_placement' end
if based_on ~= memory_version then return 'outdated' end
if reader then
  -- Saving a memory drops this field. A lease also ends if the clock steps back.
  local holder, from_ms, for_ms = unpack(cjson.decode(redis.call('HGET', memory_key, 'lease') or '["",0,0]'))
  if holder ~= reader and math.abs(now_ms - from_ms) < for_ms then return 'leased' end
  redis.call('HSET', memory_key, 'lease', string.format('["%s",%d,%s]', reader, now_ms, lease_ms))
end
return {read_queue(EVENTS, first, last), read_queue(NEW_VALUES, first, last)}
