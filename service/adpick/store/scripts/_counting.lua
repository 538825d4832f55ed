-- Adds selections and rewards to everything that counts them, all in the same step.
-- A cell names where a decision is counted. The report's key and the lift's field are false
-- where there is none, and so is a slot that is not known. The zone, the campaign and the price of
-- 1,000 selections are then 0.
local NUMBER, ID, SLOT, LIFT_FIELD, ZONE, CAMPAIGN, CPM = 1, 2, 3, 4, 5, 6, 7
local CELL_DAY, REPORT_KEY, SELECTED_MS = 8, 9, 10

local total, loaded, changed, sums, events = nil, {}, {}, {}, {}
local marked_slots = nil

-- Returns false for an ad that has been deleted.
local function counts_of(number)
  if loaded[number] == nil then
    local record = redis.call('HGET', counts_key, number)
    loaded[number] = (record or redis.call('HEXISTS', ads_key, number) == 1)
      and cjson.decode(record or NO_COUNTS)
  end
  return loaded[number]
end

local function add_at(counts, at, first, second, third)
  for gap = #counts + 1, at + (third and 2 or 1) do counts[gap] = 0 end
  counts[at], counts[at + 1] = counts[at] + first, counts[at + 1] + second
  if third then counts[at + 2] = counts[at + 2] + third end
end

local function add_to_counts(cell, selections, successes, failures)
  local counts, slot = counts_of(cell[NUMBER]), cell[SLOT]
  total = total or load_counts('total')
  add_at(counts, SELECTIONS, selections, successes, failures)
  add_at(total, SELECTIONS, selections, successes, failures)
  if not slot then
    add_at(counts, SUCCESSES_BY_AD, successes, failures)
  elseif slot > 0 then
    marked_slots = marked_slots or redis.call('HSETNX', head_key, 'has_slots', '1')
    add_at(counts, SUCCESSES_BY_AD + 3 * slot - 1, selections, successes, failures)
  end
  changed[cell[NUMBER]] = counts
end

-- Only a new selection opens a day. One that is withdrawn or restored may be days old.
local function add_to_caps(cell, selections, is_new, selected_ms)
  if selections == 0 then return end
  local caps, day = load_caps(cell[NUMBER]), cell[CELL_DAY]
  -- A daily cap that is set later must know this day's selections, and no report will tell it.
  if not caps and is_new and not cell[REPORT_KEY] then
    caps = counts_of(cell[NUMBER]) and new_caps()
  end
  if not caps then return end
  if is_new and day > caps[DAY] then
    caps[DAY], caps[USED_ON_DAY], caps[DAY_BEGUN] = day, 0, selected_ms
  end
  if caps[USED] ~= NONE then caps[USED] = math.max(caps[USED] + selections, 0) end
  -- After a change of time zone, a new selection can bear an earlier day than the open one.
  local is_same_day, is_since = day == caps[DAY], selected_ms >= caps[DAY_BEGUN]
  if (is_same_day and is_since) or (is_new and (is_same_day or is_since)) then
    caps[USED_ON_DAY] = math.max(caps[USED_ON_DAY] + selections, 0)
  end
  save_caps(cell[NUMBER], caps)
end

-- An event is a table of what it adds to each of the measures of sums.py.
local A_SELECTION = {selections = 1}

local function selection_in(cell)
  return cell[CPM] == 0 and A_SELECTION or {selections = 1, revenue = cell[CPM] / 1000}
end

local function add_to_sum(sum, at, amount)
  local remainder_at = REMAINDERS[at]
  for gap = #sum + 1, remainder_at or at do sum[gap] = 0 end
  if remainder_at then return add_exactly(sum, at, remainder_at, amount) end
  sum[at] = sum[at] + amount
end

local function encode_sum(sum)
  return string.format('[%d' .. string.rep(',%.17g', #sum - 1) .. ']', unpack(sum))
end

-- Returns whether Redis has no such row yet.
local function add_to_sums(key, field, times, event)
  sums[key] = sums[key] or {}
  local sum, is_new = sums[key][field], false
  if not sum then
    local record = redis.call('HGET', key, field)
    sum, is_new = cjson.decode(record or '[0]'), not record
    sums[key][field] = sum
  end
  for measure, amount in pairs(event) do
    local at = MEASURES[measure]
    add_to_sum(sum, at, times * amount)
    if key == lift_key and SQUARES[at] then add_to_sum(sum, SQUARES[at], times * amount ^ 2) end
  end
  return is_new
end

local function add_to_day(key, field, day, times, event)
  if add_to_sums(key, field, times, event) then redis.call('ZADD', days_key, whole(day), key) end
end

-- A day gets split rows with its first zone or campaign. What it had until then has neither.
local is_split = {}
local function begin_split(by_ad_key, split_key)
  call_in_chunks('HSET', split_key, redis.call('HGETALL', by_ad_key))
  is_split[split_key], sums[split_key] = true, {}
  for field, sum in pairs(sums[by_ad_key] or {}) do sums[split_key][field] = {unpack(sum)} end
end

local function add_to_day_reports(cell, times, event)
  local by_ad_key, split_key = KEYS[cell[REPORT_KEY]], KEYS[cell[REPORT_KEY] + 1]
  if is_split[split_key] == nil then is_split[split_key] = redis.call('EXISTS', split_key) == 1 end
  local field, splits = cell[ID], cell[ZONE] > 0 or cell[CAMPAIGN] > 0
  if splits then field = string.format('%s\t%d\t%d', field, cell[ZONE], cell[CAMPAIGN]) end
  if times < 0 then
    -- A day that was dropped and has begun again may lack what a void or a withdrawal takes back.
    local key = (splits or is_split[split_key]) and split_key or by_ad_key
    add_to_sums(key, field, 0, event)
    local sum, at = sums[key][field], MEASURES.revenue
    if sum[event.successes and MEASURES.successes or MEASURES.selections] < -times then return end
    if event.successes and sum[at] + sum[REMAINDERS[at]] < event.revenue * (1 - 1e-9) then return end
  end
  if splits and not is_split[split_key] then begin_split(by_ad_key, split_key) end
  add_to_day(by_ad_key, cell[ID], cell[CELL_DAY], times, event)
  if is_split[split_key] then add_to_day(split_key, field, cell[CELL_DAY], times, event) end
end

-- While an outcome is being logged, this collects what it adds to the report.
local effects

local function note_effect(times, event)
  if effects then effects[#effects + 1] = {times, event} end
end

local function add_to_reports(cell, times, event)
  if times == 0 then return end
  note_effect(times, event)
  if cell[REPORT_KEY] then add_to_day_reports(cell, times, event) end
  if cell[LIFT_FIELD] then add_to_sums(lift_key, cell[LIFT_FIELD], times, event) end
  add_to_account(cell[CAMPAIGN], cell[CELL_DAY], cell[SELECTED_MS], times, event)
end

-- `described` is a journal's event without its last three bytes; see journal.py.
local DESCRIPTION_BYTES = 41
local function add_to_journal(described, selections, successes, failures)
  events[#events + 1] = described .. string.char(selections % 256, successes % 256, failures % 256)
end

-- Only a review shortens these, so they are bounded in case no review can run.
local function append_bounded(key, text)
  if text ~= '' and redis.call('STRLEN', key) < 33554432 then redis.call('APPEND', key, text) end
end

-- Stores all that was added, and lists it as changed. Returns the changed accounts, and then the
-- numbers of the changed ads, their records, and the total's record.
local function save_all()
  for key, by_field in pairs(sums) do
    local fields = {}
    for field, sum in pairs(by_field) do
      if sum[MEASURES.selections] > 0 or (sum[MEASURES.successes] or 0) > 0
        or sum[MEASURES.conversions] then
        fields[#fields + 1] = field
        fields[#fields + 1] = encode_sum(sum)
      elseif redis.call('HDEL', key, field) == 1 then
        -- All its selections were taken back. The count tells readers that the rows have changed.
        redis.call('HINCRBY', head_key, 'removed_rows', '1')
      end
    end
    call_in_chunks('HSET', key, fields)
  end
  append_bounded(journal_key, table.concat(events))
  local saved_accounts = save_accounts()
  if not total then return saved_accounts end

  local numbers, records, fields, changes = {}, {}, {}, {}
  for number, counts in pairs(changed) do
    total[VERSION] = (total[VERSION] + next_version() - counts[VERSION]) % DIGEST_MODULUS
    counts[VERSION] = version
    local at = #numbers + 1
    numbers[at], records[at] = number, encode_counts(counts)
    fields[2 * at - 1], fields[2 * at] = number, records[at]
    changes[2 * at - 1], changes[2 * at] = whole(version), number
  end
  local total_record = encode_counts(total)
  fields[#fields + 1] = 'total'
  fields[#fields + 1] = total_record
  call_in_chunks('HSET', counts_key, fields)
  call_in_chunks('ZADD', changes_key, changes)
  redis.call('HSET', head_key, 'version', changes[#changes - 1])
  return saved_accounts, numbers, records, total_record
end
