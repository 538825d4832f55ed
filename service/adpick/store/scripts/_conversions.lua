-- Counts conversions and refunds. They leave a decision's block alone, so it may be long gone.

-- The hash has '=' and each conversion's id, for its value; and '#' and the name of each selection
-- in the lift that has converted, for its totals. The queue lists them for forget_conversions.lua.
local function remember(name, record)
  if redis.call('HSET', conversions_key, name, record) == 1 then
    redis.call('RPUSH', conversions_queue_key, clock[1] .. name)
  end
end

local function encode_totals(totals)
  return string.format('[%d,%.17g,%.17g]', unpack(totals))
end

-- Totals are the conversions, their value, and what rounding has left out of it.
local function add_to_totals(record, event)
  local totals = cjson.decode(record or NO_CONVERSIONS)
  totals[1] = totals[1] + event.conversions
  add_exactly(totals, 2, 3, event.value)
  return totals
end

-- The lift needs the square of each selection's total, so the old total makes way for the new.
local function add_to_lift(field, selection, event)
  local function add(times, totals)
    add_to_sums(lift_key, field, times,
      {conversions = totals[1], value = totals[2], converted_selections = 1})
  end
  local record = redis.call('HGET', conversions_key, '#' .. selection)
  if record then add(-1, cjson.decode(record)) end
  local totals = add_to_totals(record, event)
  add(1, totals)
  remember('#' .. selection, encode_totals(totals))
end

local function add_to_ad(cell, event)
  local number = cell[NUMBER]
  local totals = add_to_totals(redis.call('HGET', converted_key, number), event)
  redis.call('HSET', converted_key, number, encode_totals(totals))
  redis.call('ZADD', changes_key, whole(next_version()), 'v' .. number)
  -- A new version of the counts moves the digest, by which workers would notice a loss.
  add_to_counts(cell, 0, 0, 0)
end

-- A day that was dropped stays so, even if `report_days` has been raised since. Only a selection
-- that a worker still holds can be of a day that is yet to be listed.
local function has_report(cell, block, index, expires_ms)
  local key = KEYS[cell[REPORT_KEY]]
  return key and (day_of[key] or redis.call('ZSCORE', days_key, key)
    or (now_ms < expires_ms and index >= redis.call('BITFIELD', KEYS[block], 'GET', 'u15', '0')[1]))
end

-- `value` is text, so it keeps every digit. The bytes that end its journal event come last.
local function count_conversion(described, id, value, until_ms, cell, block, index, expires_ms, ...)
  if now_ms >= until_ms then return 'w' end
  cell[ID] = ad_of(cell[NUMBER])[AD.id]
  if not cell[ID] then return 'u' end
  local known_value = redis.call('HGET', conversions_key, '=' .. id)
  if known_value then return known_value == value and 'd' or 'c' end
  remember('=' .. id, value)

  local event = {conversions = tonumber(value) < 0 and 0 or 1, value = tonumber(value)}
  add_to_ad(cell, event)
  note_effect(1, event)
  if has_report(cell, block, index, expires_ms) then add_to_day_reports(cell, 1, event) end
  if cell[LIFT_FIELD] then
    add_to_lift(cell[LIFT_FIELD], string.sub(KEYS[block], -16) .. whole(index), event)
  end
  if described ~= '' then add_to_journal(described, ...) end
  return 'r', cell
end
