-- Runs ahead of every placement script: the format, the clock and the placement's head.
-- lua.py declares the keys, such as `head_key`, and the layouts AD and MEASURES.
-- Redis does not roll back a script that fails, so each script refuses before it writes.

local FORMAT = '3'
local DIGEST_MODULUS = 4294967296

-- The guard alone says the format, since `adpick:format` may be on another shard. MGET gives
-- false for a guard that is missing, and for format 1's hash in its place.
local format = redis.call('MGET', guard_key)[1]
if format ~= FORMAT and redis.call('EXISTS', guard_key) == 1 then
  return (not format or format == '2') and 'older_format' or 'newer_format'
end

local clock = redis.call('TIME')
local now_us = clock[1] * 1000000 + clock[2]
local now_ms = math.floor(now_us / 1000)

local epoch, first_epoch, version, revision, edition, memory_version, ads_digest, has_caps,
  has_campaigns, log_megabytes = unpack(redis.call('HMGET', head_key, 'epoch', 'first_epoch', 'version',
    'revision', 'edition', 'memory_version', 'digest', 'has_caps', 'last_campaign_number', 'log_megabytes'))
log_megabytes = tonumber(log_megabytes) or 0
version, ads_digest = tonumber(version) or 0, ads_digest or '0'
edition, memory_version = edition or '0', memory_version or '0'

-- Lua's own conversion keeps only 14 digits.
local function whole(number)
  return string.format('%d', number)
end

-- Versions follow the clock, so a replica promoted without the last writes never reuses one.
local function next_version()
  version = math.max(version + 1, now_us)
  return version
end

-- Gives one of the head's own version fields a new value, so that workers notice a change.
local function stamp(field)
  local value = whole(next_version())
  redis.call('HSET', head_key, 'version', value, field, value)
end

-- Runs a command over any number of arguments; `unpack` fails near 8,000.
local function call_in_chunks(command, key, arguments)
  if #arguments > 0 and #arguments <= 2000 then
    return redis.call(command, key, unpack(arguments))
  end
  local replies = {}
  for first = 1, #arguments, 2000 do
    local reply = redis.call(
      command, key, unpack(arguments, first, math.min(first + 1999, #arguments)))
    for _, value in ipairs(type(reply) == 'table' and reply or {}) do
      replies[#replies + 1] = value
    end
  end
  return replies
end
