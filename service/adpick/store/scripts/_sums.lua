-- Adds to the rows of the reports and the lift, each of which is a `Sums` of sums.py.
-- An event is a table of what it adds to each of the measures.
local A_SELECTION = {selections = 1}

-- The rows that change, by key and field. Most only gain selections, and need no decoding. So until
-- a row is needed whole, the number that it gains stands in its place.
local sums = {}

local function add_to_sum(sum, at, amount)
  local remainder_at = REMAINDERS[at]
  if not sum[remainder_at or at] then
    for gap = #sum + 1, remainder_at or at do sum[gap] = 0 end
  end
  if not remainder_at then
    sum[at] = sum[at] + amount
  elseif amount ~= 0 then
    add_exactly(sum, at, remainder_at, amount)
  end
end

local function encode_sum(sum)
  return string.format('[%d' .. string.rep(',%.17g', #sum - 1) .. ']', unpack(sum))
end

local function add_to_sums(key, field, times, event)
  local rows = sums[key] or {}
  local sum = rows[field] or 0
  sums[key] = rows
  if type(sum) == 'number' then
    local gained = sum
    if event == A_SELECTION and times > 0 then
      rows[field] = gained + times
      return
    end
    sum = cjson.decode(redis.call('HGET', key, field) or '[0]')
    rows[field], sum[MEASURES.selections] = sum, sum[MEASURES.selections] + gained
  end
  for measure, amount in pairs(event) do
    local at = MEASURES[measure]
    add_to_sum(sum, at, times * amount)
    if key == lift_key and SQUARES[at] then add_to_sum(sum, SQUARES[at], times * amount ^ 2) end
  end
end

-- Returns whether any of the rows may be new to Redis.
local function save_sums(key, rows)
  local unread, fields = {}, {}
  for field, row in pairs(rows) do
    if type(row) == 'number' then
      unread[#unread + 1] = field
    elseif row[MEASURES.selections] > 0 or (row[MEASURES.successes] or 0) > 0
      or row[MEASURES.conversions] then
      fields[#fields + 1] = field
      fields[#fields + 1] = encode_sum(row)
    elseif redis.call('HDEL', key, field) == 1 then
      -- All its selections were taken back. The count tells readers that the rows have changed.
      redis.call('HINCRBY', head_key, 'removed_rows', '1')
    end
  end
  local length = #fields
  for at, record in ipairs(call_in_chunks('HMGET', key, unread)) do
    local selections, rest = string.match(record or '[0]', '(%-?%d+)(.+)')
    fields[length + 1] = unread[at]
    fields[length + 2] = string.format('[%d%s', selections + rows[unread[at]], rest)
    length = length + 2
  end
  return length > 0 and call_in_chunks('HSET', key, fields) ~= 0
end
