-- The decision log is a stream. An entry holds one event or several (log_entries.py), and its id
-- is the time and the number of its first event, so a gap in the numbers is what a reader missed.
-- A list marks where each MARK_BYTES of the stream's memory end, which lets it be trimmed by size.
local MARK_BYTES = 16384

-- `log.ms` and `log.events` are the id that the next entry reaches at least. `log.node` is the
-- size of the stream's last node, and `log.unmarked` that of the full nodes since the last mark.
local log

local function load_log()
  if log then return end
  local stored = cjson.decode(redis.call('HGET', head_key, 'log') or '[0,0,0,0,0]')
  log = {ms = stored[1], events = stored[2], node = stored[3], unmarked = stored[4], marks = stored[5]}
end

local function save_log()
  redis.call('HSET', head_key, 'log',
    string.format('[%d,%d,%d,%d,%d]', log.ms, log.events, log.node, log.unmarked, log.marks))
end

-- How many marks' worth it may keep: its setting, less what would take Redis past 90% of maxmemory.
local function log_room()
  -- Two are left for what has no mark yet.
  local room, info = log_megabytes * 1048576 / MARK_BYTES - 2, redis.pcall('INFO', 'memory')
  local function figure(name)
    return type(info) == 'string' and tonumber(string.match(info, '\n' .. name .. ':(%d+)')) or 0
  end
  if figure('maxmemory') == 0 then return room end
  local free = 0.9 * figure('maxmemory') - figure('used_memory') + figure('mem_not_counted_for_evict')
  return math.max(math.min(room, log.marks + math.floor(free / MARK_BYTES)), 2)
end

-- Frees 4 MB at most, so that Redis is not held up.
local function trim_log(room)
  local excess = math.min(log.marks - room, 256)
  if excess <= 0 then return end
  local marks = redis.call('LPOP', log_marks_key, whole(excess))
  if marks then redis.call('XTRIM', log_key, 'MINID', marks[#marks]) end
  log.marks = log.marks - excess
end
