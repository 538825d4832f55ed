-- Stores a worker's new selections. See writes.py for the modes, and its `Pacing`.
-- Returns the numbers of their ads if it refuses them. Or else nil, and what `save_all` returns.
local function commit(write, paces_revenue, by_campaign)
  local mode, drawn_at_version, drawn_ms, steady_ms, its_first_epoch, its_epoch, first,
    expires_ms, day, keeps_reports, cells, picks, logged = unpack(write)
  -- `picks` has the cell of each selection, and `journal` its event, if the model reads any.
  -- `logged` has the first index and the number of selections of each body that follows `shared`.
  local journal, new_values, shared = ARGV[2], ARGV[3], ARGV[4]
  -- Their places in KEYS. The day's split rows follow its report.
  local BLOCK, DAYS_REPORT = OWN_KEYS + 1, OWN_KEYS + 2

  -- `numbers` has each of the cells' ads once.
  local numbers, as_text = {}, {}
  for _, cell in ipairs(cells) do
    local number = cell[NUMBER]
    if not as_text[number] then
      as_text[number] = whole(number)
      numbers[#numbers + 1] = as_text[number]
    end
    cell[NUMBER], cell[CELL_DAY] = as_text[number], day
    cell[REPORT_KEY] = keeps_reports and DAYS_REPORT
  end

  local function selections_by(part)
    local wanted = {}
    for _, pick in ipairs(picks) do wanted[cells[pick][part]] = (wanted[cells[pick][part]] or 0) + 1 end
    return wanted
  end

  local function passes_a_goal_or_budget()
    for number, count in pairs(selections_by(CAMPAIGN)) do
      local account = number > 0 and account_of(number)
      if account then
        local goal, paid_for = tonumber(account.goal), by_campaign and by_campaign[whole(number)]
        local delivered = decoded(account.periods, 1)[PERIOD.selections] + count
        if goal ~= NONE and delivered > goal then return true end
        if paid_for and paid_for[1] and delivered > paid_for[1] then return true end
      end
    end
    return false
  end

  local function passes_a_cap()
    for number, count in pairs(selections_by(NUMBER)) do
      local caps = load_caps(number)
      if caps and caps[CAP] >= 0 and caps[USED] + count > caps[CAP] then return true end
      if caps and caps[DAILY_CAP] >= 0 then
        -- Drawn before a midnight that others have passed: that day's count is gone.
        if day < caps[DAY] and drawn_ms < caps[DAY_BEGUN] then return true end
        if (day > caps[DAY] and 0 or caps[USED_ON_DAY]) + count > caps[DAILY_CAP] then return true end
      end
    end
    return false
  end

  -- Held selections that were drawn with the log off come with no bodies, and leave a gap.
  local function log_selections(from, passed_over)
    local unlogged = first + #picks - from
    for at, span in ipairs(logged or {}) do
      if span[1] >= from then
        local note = {(mode == 'held' or mode == 'cancelled') and mode or ''}
        for index = span[1], span[1] + span[2] - 1 do
          if passed_over[index] then note[#note + 1] = whole(index) end
        end
        add_to_log(span[2], shared, ARGV[4 + at], table.concat(note, '\t'))
        unlogged = unlogged - span[2]
      end
    end
    if unlogged > 0 then add_to_log(unlogged) end
  end

  -- Takes the selections from the index `from` up to `to`.
  local function journal_selections(from, to)
    if journal == '' or its_epoch ~= epoch then return end
    local EVENT_BYTES = DESCRIPTION_BYTES + 3
    local start, stop = (from - first) * EVENT_BYTES, (to - first) * EVENT_BYTES
    append_bounded(journal_key, string.sub(journal, start + 1, stop))
  end

  -- Adds `sign` for each selection from the index `from` on, unless it is `passed_over`.
  local function count_selections(from, sign, passed_over)
    if log_megabytes > 0 then log_selections(from, passed_over) end
    local tally, unjournalled = {}, from
    for index = from, first + #picks - 1 do
      if passed_over[index] then
        journal_selections(unjournalled, index)
        unjournalled = index + 1
      else
        local pick = picks[index - first + 1]
        tally[pick] = (tally[pick] or 0) + sign
      end
    end
    journal_selections(unjournalled, first + #picks)

    read_counts(numbers)
    for pick, selections in pairs(tally) do
      local cell = cells[pick]
      -- A selection was shown even if its ad has since been deleted, or its placement reset.
      add_to_reports(cell, selections, selection_in(cell))
      add_to_caps(cell, selections, sign > 0, drawn_ms)
      if its_epoch == epoch and loaded[cell[NUMBER]] then add_to_counts(cell, selections, 0, 0) end
    end
    if redis.call('EXISTS', joined_key) == 1 then
      for number in pairs(changed) do redis.call('ZADD', joined_key, 'XX', whole(now_ms), number) end
    end
  end

  -- Skips what an earlier attempt stored, so sending the same selections again is harmless.
  local function store_selections()
    local block_key, last = KEYS[BLOCK], first + #picks
    local stored, rewarded_early = unpack(redis.call(
      'BITFIELD', block_key, 'SET', 'u15', '0', whole(last), 'GET', 'u1', '15'))
    if last < stored then redis.call('BITFIELD', block_key, 'SET', 'u15', '0', whole(stored)) end
    if stored == 0 and first > 0 and is_listed(block_key) then
      redis.call('BITFIELD', block_key, 'SET', 'u13', LOST_AT, whole(first))
    end

    if mode == 'cancelled' then
      -- Marking the first decision makes this happen once.
      local state = redis.call('BITFIELD', block_key, 'SET', 'u2', state_offset(first), '3')[1]
      if state == OPEN and last <= stored then count_selections(first, -1, {}) end
    elseif stored < last then
      -- A selection whose outcome came first was counted or withdrawn then.
      local from, passed_over = math.max(first, stored), {}
      for index = from, rewarded_early == 1 and last - 1 or -1 do
        local state = redis.call('BITFIELD', block_key, 'GET', 'u2', state_offset(index))[1]
        passed_over[index] = state ~= OPEN
      end
      count_selections(from, 1, passed_over)
      append_bounded(new_values_key, new_values)
      for number, paced in pairs(by_campaign or {}) do
        local account = account_of(tonumber(number))
        if account and paced[2] then account.lines = paced[2] end
      end
      if paces_revenue then redis.call('HSETNX', lift_key, whole(day) .. ' paced', '[1]') end
    end
    keep_block(block_key, expires_ms, steady_ms, stored == 0)
  end

  if mode == 'ahead' and drawn_at_version ~= version then return numbers end
  if mode == 'fresh' and log_megabytes > 0 and not logged then return numbers end
  if mode == 'ahead' or mode == 'fresh' then
    if has_caps == '1' and passes_a_cap() then return numbers end
    if has_campaigns and passes_a_goal_or_budget() then return numbers end
  end
  if its_first_epoch ~= first_epoch then return end
  store_selections()
  return nil, save_all()
end
