-- wrk script, for one thread: posts the lines of a file in turn and checks every reply.
-- Arguments: the file of bodies; "cycle" or "once"; optionally a file to save decision ids in.

local ffi = require("ffi")
ffi.cdef([[
  typedef struct { long seconds; long microseconds; } bench_time;
  int gettimeofday(bench_time *time, void *zone);
  int usleep(unsigned int microseconds);
]])
local clock = ffi.new("bench_time")

local function now()
  ffi.C.gettimeofday(clock, nil)
  return tonumber(clock.seconds) + tonumber(clock.microseconds) / 1e6
end

local requests, is_click, sent, cycle, decision_ids, started, unrewarded = {}, {}, 0

-- Global, so that done() can read them from the thread.
replies, seconds, bad_replies, first_bad_reply = 0, 0, 0, ""

function init(args)
  for body in io.lines(args[1]) do
    -- A body that begins with its reward goes to /reward, whatever the others do.
    is_click[#requests + 1] = body:find('^{"reward"') ~= nil
    requests[#requests + 1] = wrk.format("POST", is_click[#requests + 1] and "/reward" or nil, nil, body)
  end
  cycle = args[2] == "cycle"
  if args[3] then
    decision_ids = assert(io.open(args[3], "w"))
    decision_ids:setvbuf("line")
  end
end

function request()
  -- wrk asks for one request to check it, connects, and asks for the next. Waiting here lets the
  -- server accept every connection first, so that its accept queue does not pass for latency.
  if sent < 2 then
    ffi.C.usleep(50000)
    started = now()
  end
  sent = sent + 1
  local at = cycle and sent % #requests + 1 or sent
  if is_click[at] and unrewarded then
    local body = '{"decision_id":"' .. unrewarded .. '","reward":1}'
    unrewarded = nil
    return wrk.format("POST", "/reward", nil, body)
  end
  -- With nothing left to send, the connection idles until the run ends.
  return requests[at] or ""
end

function response(status, headers, body)
  replies, seconds = replies + 1, now() - started
  if status ~= 200 or body:find('"degraded":true', 1, true) or body:find('"duplicate"', 1, true)
    or body:find('"detail"', 1, true) then
    if bad_replies == 0 then first_bad_reply = status .. " " .. body end
    bad_replies = bad_replies + 1
  elseif decision_ids then
    decision_ids:write(body:match('"decision_id":%s*"([^"]+)"'), "\n")
  elseif not unrewarded then
    unrewarded = body:match('"decision_id":"([^"]+)"')
  end
end

local thread

function setup(only_thread)
  thread = only_thread
end

function done(summary, latency)
  local errors = summary.errors
  local lost = errors.connect + errors.read + errors.write + errors.timeout
  print(string.format("RESULT %d %f %d %d %d %d %s",
    thread:get("replies"), thread:get("seconds"), latency:percentile(50), latency:percentile(99),
    lost, thread:get("bad_replies"), thread:get("first_bad_reply")))
end
