-- Returns the log's entries from an id on, until they hold about `most_events` or MOST_BYTES.
-- An id that belongs to a deleted placement of the same name leads to the oldest.
local its_first_epoch, start, most_events = ARGV[1], ARGV[2], tonumber(ARGV[3])
local MOST_BYTES = 131072

if not epoch then return 'no_placement' end
load_log()
if its_first_epoch ~= first_epoch then start = '-' end

local function number_of(entry)
  return tonumber(string.match(entry[1], '%d+$'))
end

local entries, bytes, reached = {}, 0, log.events
while log_megabytes > 0 do
  -- Entries may be large, so it asks for more at a time only as they prove small.
  local count = math.min(#entries + 1, 64)
  local found = redis.call('XRANGE', log_key, start, '+', 'COUNT', whole(count))
  for _, entry in ipairs(found) do
    entries[#entries + 1], bytes = entry, bytes + #entry[2][2]
  end
  if #found < count then break end
  local last = entries[#entries]
  if bytes >= MOST_BYTES or number_of(last) - number_of(entries[1]) >= most_events then
    reached = number_of(last)
    break
  end
  start = '(' .. last[1]
end

-- For the metric alone, so a Redis that takes no writes can still be read.
if reached > tonumber(redis.call('HGET', head_key, 'log_read') or 0) then
  redis.pcall('HSET', head_key, 'log_read', whole(reached))
end
return {first_epoch, log.ms, log.events, log_megabytes, reached == log.events and 1 or 0, entries}
