-- Returns the time, the placement's head, and the days for which it has a report. A day
-- with split rows comes twice.
if not epoch then return 'no_placement' end
local listed, days = redis.call('ZRANGE', days_key, '0', '-1', 'WITHSCORES'), {}
for at = 2, #listed, 2 do days[#days + 1] = listed[at] end
return {now_ms, redis.call('HGETALL', head_key), days}
