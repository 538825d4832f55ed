-- Turns the decision log on and off.

-- Tries the stream commands while there is no stream, so they change nothing.
local function may_use_streams()
  for _, words in ipairs({
    {'XADD', log_key, 'NOMKSTREAM', '*', 'a', 'b'},
    {'XRANGE', log_key, '-', '+'},
    {'XTRIM', log_key, 'MINID', '0'},
  }) do
    local reply = redis.pcall(unpack(words))
    if type(reply) == 'table' and reply.err then
      -- Any other error, such as being full, is the edit's own.
      if not (reply.err:find("can't run") or reply.err:find('permission') or reply.err:find('nknown')) then
        redis.call(unpack(words))
      end
      return false
    end
  end
  return true
end

-- The events' numbers go on, so that a reader learns how many it missed.
local function drop_log()
  redis.call('UNLINK', log_key, log_marks_key)
  load_log()
  log.node, log.unmarked, log.marks = 0, 0, 0
  save_log()
  redis.call('HSET', head_key, 'log_read', whole(log.events))
end
