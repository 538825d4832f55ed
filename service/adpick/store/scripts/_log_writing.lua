-- Appends to the decision log, in the step that counts.
local marks_added = false

-- MEMORY USAGE samples, and is not on every server, so this follows how Redis lays a stream out:
-- entries share a node of up to 4 KB, and the allocator has four sizes to each power of two.
local function charge_entry(id, shared, bytes)
  local NODE_BYTES, NODE_OVERHEAD, ENTRY_OVERHEAD = 4096, 48, 14
  if log.node > 0 and log.node + #shared + bytes >= NODE_BYTES then
    local step = 2 ^ (math.floor(math.log(log.node) / math.log(2)) - 2)
    log.node, log.unmarked = 0, log.unmarked + math.ceil(log.node / step) * step + NODE_OVERHEAD
    while log.unmarked >= MARK_BYTES do
      redis.call('RPUSH', log_marks_key, id)
      log.unmarked, log.marks, marks_added = log.unmarked - MARK_BYTES, log.marks + 1, true
    end
  end
  if log.node == 0 then log.node = #shared + 2 * ENTRY_OVERHEAD end
  log.node = log.node + bytes + ENTRY_OVERHEAD
end

-- `shared` is the field's name, since a node stores the names once for all its entries.
-- With no `body`, or if Redis refuses it, the events leave a gap, and counting goes on.
local function add_to_log(events, shared, body, note)
  load_log()
  log.ms = math.max(log.ms, now_ms)
  local id = string.format('%d-%d', log.ms, log.events)
  if body and redis.pcall('XADD', log_key, id, shared, body, 'note', note) == id then
    charge_entry(id, shared, #body + #note)
  end
  log.events = log.events + events
end

local function finish_log()
  if marks_added then trim_log(log_room()) end
  if log then save_log() end
end
