-- Drops some of what the log has no room for. Returns whether there is more to drop, and how
-- much of its room holds events that no reader has fetched, in thousandths.
if not epoch then return 'no_placement' end
if log_megabytes == 0 then return {0, 0} end
load_log()
local room = log_room()
if log.marks > room then
  trim_log(room)
  save_log()
end

local oldest = redis.call('XRANGE', log_key, '-', '+', 'COUNT', '1')[1]
if not oldest then return {0, 0} end
local kept = log.events - tonumber(string.match(oldest[1], '%d+$'))
local unread = log.events - tonumber(redis.call('HGET', head_key, 'log_read') or 0)
return {log.marks > room and 1 or 0, math.floor(1000 * math.min(unread / kept * log.marks / room, 1))}
