-- A block holds the state of consecutive decisions of one worker. Its first 15 bits count the
-- selections stored so far, the next says that a reward came before its selection, and then
-- come two bits for each of 4,096 decisions. If Redis dropped the block while it was still in
-- use, the 13 bits at LOST_AT say how many of its first decisions have lost their state.
-- A voided decision is NON_ZERO, which nothing can follow, and has its bit set among those that
-- start at VOIDED_AT. The string reaches that far only once there is a void.
local OPEN, ZERO, NON_ZERO, WITHDRAWN = 0, 1, 2, 3
local LOST_AT, VOIDED_AT = '8208', 8224

local function state_offset(index)
  return whole(16 + 2 * index)
end

-- The list of blocks outlives them. So a block that is listed but gone has expired, even if
-- Redis's clock has since stepped back into its window.
local function is_listed(block_key)
  return redis.call('ZSCORE', blocks_key, block_key) ~= false
end

-- Makes a block last until `expires_ms` at least, and lists it. Old blocks leave the list only
-- once the worker's steady clock agrees that they are over.
local function keep_block(block_key, expires_ms, steady_ms, may_be_new)
  local listed_until = tonumber(redis.call('ZSCORE', blocks_key, block_key)) or 0
  if listed_until >= expires_ms and not may_be_new then return end
  if listed_until < expires_ms then
    redis.call('ZADD', blocks_key, whole(expires_ms), block_key)
    redis.call('ZREMRANGEBYSCORE', blocks_key, '-inf', '(' .. whole(math.min(now_ms, steady_ms)))
  end
  redis.call('PEXPIREAT', block_key, whole(math.max(listed_until, expires_ms)))
end
