-- The journal's events and its new values are each a queue of bytes, in two strings. Writers append
-- to the newer. A field beside the memory's pages says how much of the older has been reviewed.
-- Once all of it has, the newer takes its name, so no step copies what is still unread.
local EVENTS = {newer = journal_key, older = journal_older_key, field = 'events_read'}
local NEW_VALUES = {newer = new_values_key, older = new_values_older_key, field = 'new_values_read'}

local function reviewed_bytes(queue)
  return tonumber(redis.call('HGET', memory_key, queue.field) or 0)
end

-- `first` and `last` count from the first byte that has not been reviewed.
local function read_queue(queue, first, last)
  local start, text = reviewed_bytes(queue), ''
  for _, key in ipairs({queue.older, queue.newer}) do
    if start + last >= 0 then
      text = text .. redis.call('GETRANGE', key, whole(math.max(start + first, 0)), whole(start + last))
    end
    start = start - redis.call('STRLEN', key)
  end
  return text
end

local function advance_queue(queue, bytes)
  local start, older_bytes = reviewed_bytes(queue) + bytes, redis.call('STRLEN', queue.older)
  if start >= older_bytes then
    start = start - older_bytes
    if start < redis.call('STRLEN', queue.newer) then
      redis.call('RENAME', queue.newer, queue.older)
    else
      redis.call('UNLINK', queue.older, queue.newer)
      start = 0
    end
  end
  redis.call('HSET', memory_key, queue.field, whole(start))
end

local function drop_memory_and_journal()
  redis.call('UNLINK', memory_key, EVENTS.newer, EVENTS.older, NEW_VALUES.newer, NEW_VALUES.older)
  stamp('memory_version')
end
