-- Adds selections and rewards to everything that counts them, all in the same step.
-- A cell names where a decision is counted. The report's key and the lift's field are false
-- where there is none, and so is a slot that is not known. The zone, the campaign and the price of
-- 1,000 selections are then 0.
local NUMBER, ID, SLOT, LIFT_FIELD, ZONE, CAMPAIGN, CPM = 1, 2, 3, 4, 5, 6, 7
local CELL_DAY, REPORT_KEY, SELECTED_MS = 8, 9, 10

local total, loaded, changed, events = nil, {}, {}, {}
local marked_slots = nil

-- Reads the counts of these ads, which are a block's worth at most. The total comes with the first.
local function read_counts(numbers)
  if not total then numbers = {'total', unpack(numbers)} end
  for at, record in ipairs(call_in_chunks('HMGET', counts_key, numbers)) do
    local number = numbers[at]
    loaded[number] = (record or redis.call('HEXISTS', ads_key, number) == 1)
      and cjson.decode(record or NO_COUNTS)
  end
  total = loaded.total
end

-- Returns false for an ad that has been deleted.
local function counts_of(number)
  if loaded[number] == nil then read_counts({number}) end
  return loaded[number]
end

local function add_at(counts, at, selections, successes, failures)
  counts[at] = counts[at] + selections
  counts[at + 1], counts[at + 2] = counts[at + 1] + successes, counts[at + 2] + failures
end

local function add_to_counts(cell, selections, successes, failures)
  local counts, slot = counts_of(cell[NUMBER]), cell[SLOT]
  changed[cell[NUMBER]] = counts
  add_at(counts, SELECTIONS, selections, successes, failures)
  add_at(total, SELECTIONS, selections, successes, failures)
  if slot == 0 then return end
  -- The counts by ad stand where the first slot's would, and lack the selections.
  local at = SUCCESSES_BY_AD - 1 + 3 * (slot or 0)
  for gap = #counts + 1, at + 2 do counts[gap] = 0 end
  add_at(counts, at, slot and selections or 0, successes, failures)
  marked_slots = marked_slots or (slot and redis.call('HSETNX', head_key, 'has_slots', '1'))
end

-- Only a new selection opens a day. One that is withdrawn or restored may be days old.
local function add_to_caps(cell, selections, is_new, selected_ms)
  if selections == 0 or (cell[REPORT_KEY] and not has_caps) then return end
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

local function selection_in(cell)
  return cell[CPM] == 0 and A_SELECTION or {selections = 1, revenue = cell[CPM] / 1000}
end

-- By a report's key: its day once it has been added to, and whether there are such split rows.
local day_of, is_split = {}, {}

-- A day gets split rows with its first zone or campaign. What it had until then has neither.
local function begin_split(by_ad_key, split_key)
  call_in_chunks('HSET', split_key, redis.call('HGETALL', by_ad_key))
  is_split[split_key], sums[split_key] = true, {}
  for field, row in pairs(sums[by_ad_key] or {}) do
    sums[split_key][field] = type(row) == 'table' and {unpack(row)} or row
  end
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
  day_of[by_ad_key], day_of[split_key] = cell[CELL_DAY], cell[CELL_DAY]
  add_to_sums(by_ad_key, cell[ID], times, event)
  if is_split[split_key] then add_to_sums(split_key, field, times, event) end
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
  if has_campaigns and cell[CAMPAIGN] > 0 then
    local selected_ms = not cell.is_by_ad and cell[SELECTED_MS]
    add_to_account(cell[CAMPAIGN], cell[CELL_DAY], selected_ms, times, event)
  end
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
  for key, rows in pairs(sums) do
    local may_be_new = save_sums(key, rows)
    if may_be_new and day_of[key] then redis.call('ZADD', days_key, whole(day_of[key]), key) end
  end
  append_bounded(journal_key, table.concat(events))
  local saved_accounts = save_accounts()
  if not next(changed) then return saved_accounts end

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
