-- The layout of the records that several scripts read. Each is a JSON array.

-- An ad's counts. Three more numbers follow for each slot after the first that the ad has been
-- in: its selections, successes and failures there. The `total` record has no more than the
-- first six. It has the sum of the ads' versions in place of a version, and the sum of their
-- real-valued rewards in place of a mean.
local VERSION, SELECTIONS, SUCCESSES, FAILURES, MEAN, SCATTER, SUCCESSES_BY_AD = 1, 2, 3, 4, 5, 6, 7
local AMOUNT = MEAN
local NO_COUNTS, NO_CONVERSIONS = '[0,0,0,0,0,0]', '[0,0,0]'

local function load_counts(number)
  return cjson.decode(redis.call('HGET', counts_key, number) or NO_COUNTS)
end

local function encode_counts(counts)
  local has_amounts = counts[MEAN] ~= 0 or counts[SCATTER] ~= 0
  local layout = has_amounts and '[%d,%d,%d,%d,%.17g,%.17g' or '[%d,%d,%d,%d,%d,%d'
  return string.format(layout .. string.rep(',%d', #counts - SCATTER) .. ']', unpack(counts))
end

-- Knuth's two-sum, so that millions of small prices add up to the cent, and an amount that is
-- taken back leaves no trace.
local function add_exactly(record, at, remainder_at, amount)
  local sum = record[at] + amount
  local taken = sum - record[at]
  local left_out = record[remainder_at] + ((record[at] - (sum - taken)) + (amount - taken))
  record[at] = sum + left_out
  record[remainder_at] = left_out - (record[at] - sum)
end

-- An ad's caps, and the selections that count against them: in all, and on the day DAY, which are
-- counted since DAY_BEGUN. The record outlives its caps, so that removing one gives nothing back.
local CAP, DAILY_CAP, USED, DAY, USED_ON_DAY, DAY_BEGUN = 1, 2, 3, 4, 5, 6
-- For a cap that is not set, and for USED until the ad's first cap.
local NONE = -1
local NEVER_CAPPED = '[-1,-1,-1,'

-- The head's `has_caps` is '1' once an ad has had a cap, and 'days' while there are only the
-- records of ads that never had one, whose days are counted here for want of a report.
local function load_caps(number)
  local record = has_caps and redis.call('HGET', caps_key, number)
  return record and cjson.decode(record)
end

local function save_caps(number, caps)
  redis.call('HSET', caps_key, number, string.format('[%d,%d,%d,%d,%d,%d]', unpack(caps)))
  local flag = caps[USED] ~= NONE and '1' or has_caps or 'days'
  if flag ~= has_caps then redis.call('HSET', head_key, 'has_caps', flag) end
  has_caps = flag
end

local function new_caps()
  return {NONE, NONE, NONE, 0, 0, 0}
end
