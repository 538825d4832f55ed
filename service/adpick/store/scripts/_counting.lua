-- Adds selections and rewards to everything that counts them, all in the same step.
-- A cell names where a decision is counted. The report's key and the lift's field are false
-- where there is none, and so is a slot that is not known.
local NUMBER, ID, SLOT, LIFT_FIELD, CELL_DAY, REPORT_KEY, SELECTED_MS = 1, 2, 3, 4, 5, 6, 7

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

local function add_to_sum(sum, at, amount)
  for gap = #sum + 1, at do sum[gap] = 0 end
  sum[at] = sum[at] + amount
end

local function add_to_sums(key, field, times, event)
  sums[key] = sums[key] or {}
  local sum = sums[key][field]
  if not sum then
    local record = redis.call('HGET', key, field)
    sum = cjson.decode(record or '[0]')
    sum.is_new, sums[key][field] = not record, sum
  end
  for measure, amount in pairs(event) do
    local at, remainder_at = MEASURES[measure], REMAINDERS[measure]
    -- Kahan's summation, so that millions of small prices add up to the cent.
    local before, owed = sum[at] or 0, times * amount + (sum[remainder_at] or 0)
    add_to_sum(sum, at, owed)
    if remainder_at then
      add_to_sum(sum, remainder_at, 0)
      sum[remainder_at] = owed - (sum[at] - before)
    end
    if key == lift_key and SQUARES[measure] then
      add_to_sum(sum, SQUARES[measure], times * amount ^ 2)
    end
  end
end

local function add_to_reports(cell, times, event)
  if times == 0 then return end
  if cell[REPORT_KEY] then
    local key = KEYS[cell[REPORT_KEY]]
    add_to_sums(key, cell[ID], times, event)
    if sums[key][cell[ID]].is_new then redis.call('ZADD', days_key, whole(cell[CELL_DAY]), key) end
  end
  if cell[LIFT_FIELD] then add_to_sums(lift_key, cell[LIFT_FIELD], times, event) end
end

-- `described` is a journal's event without its last three bytes; see bandit/journal.py.
local DESCRIPTION_BYTES = 41
local function add_to_journal(described, selections, successes, failures)
  events[#events + 1] = described .. string.char(selections % 256, successes % 256, failures % 256)
end

-- Only a review shortens these, so they are bounded in case no review can run.
local function append_bounded(key, text)
  if text ~= '' and redis.call('STRLEN', key) < 33554432 then redis.call('APPEND', key, text) end
end

-- Stores all that was added, and lists the ads' counts as changed. Returns the numbers of those
-- ads, their records, and the total's record.
local function save_all()
  for key, by_field in pairs(sums) do
    local fields = {}
    for field, sum in pairs(by_field) do
      if #sum > 1 or sum[1] > 0 then
        fields[#fields + 1] = field
        fields[#fields + 1] = string.format('[%d' .. string.rep(',%.17g', #sum - 1) .. ']', unpack(sum))
      elseif redis.call('HDEL', key, field) == 1 then
        -- All its selections were taken back. The count tells readers that the rows have changed.
        redis.call('HINCRBY', head_key, 'removed_rows', '1')
      end
    end
    call_in_chunks('HSET', key, fields)
  end
  append_bounded(journal_key, table.concat(events))
  if not total then return nil end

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
  return numbers, records, total_record
end
