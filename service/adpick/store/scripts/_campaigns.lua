-- A campaign's account: the terms that scripts need, and its selections and spend by period.
-- The first period is all time. The others are its latest days, each in the place day % DAYS_KEPT.
-- Several are kept, since a change of time zone can bring back the day before yesterday.
local ACCOUNT = {goal = 1, cpc = 2, cpm = 3, periods = 4, recent = 5, lines = 6}
local PERIOD = {day = 1, selections = 2, spend = 3, remainder = 4}
local DAYS_KEPT = 3

local accounts, changed_accounts = {}, {}

-- Returns false for a campaign that has been deleted.
local function account_of(number)
  if accounts[number] == nil then
    local record = redis.call('HGET', accounts_key, whole(number))
    accounts[number] = record and cjson.decode(record)
    -- A record may lack the last of the recent sums, which is then 0.
    local recent = record and accounts[number][ACCOUNT.recent]
    if recent then recent[7] = recent[7] or 0 end
  end
  return accounts[number]
end

local function new_account()
  local periods = {}
  for at = 1, 1 + DAYS_KEPT do periods[at] = {0, 0, 0, 0} end
  return {NONE, 0, 0, periods, {0, 0, 0, 0, 0, 0, 0}, {0, 0, 0, 0, 0, 0, 0, 0, 0}}
end

-- Returns all time's period, and the day's unless that is too long ago. The account will be saved.
local function periods_to_change(number, day)
  changed_accounts[number] = account_of(number)
  local periods, at = account_of(number)[ACCOUNT.periods], 2 + day % DAYS_KEPT
  if day > periods[at][PERIOD.day] then periods[at] = {day, 0, 0, 0} end
  return {periods[1], day == periods[at][PERIOD.day] and periods[at] or nil}
end

-- The sums, their ageing and the numbers are those of `Recent` in choice/pacing/late_clicks.py.
local function add_to_recent(account, selections, clicks, spend, age_ms)
  local MEMORY_MS, SHARES_CONFIRMED = 3 * 86400000, 2
  local as_of_ms, shown, awaited, clicked, spent, delays_ms, unconfirmed = unpack(account[ACCOUNT.recent])
  local passed = math.max(now_ms - as_of_ms, 0)
  local usual_delay = clicked > 0 and math.max(delays_ms / clicked, 1) or 3600000
  local kept, still_awaited = math.exp(-passed / MEMORY_MS), math.exp(-passed / usual_delay)
  local awaits, is_void = selections, clicks < 0
  shown = kept * (shown - unconfirmed) + unconfirmed
  unconfirmed = math.max(unconfirmed + selections, 0)
  if selections < 0 or is_void then
    -- What is taken back has faded since its selection.
    local faded = math.exp(-age_ms / MEMORY_MS)
    selections, clicks = faded * selections, faded * clicks
    awaits = selections * math.exp(-age_ms / usual_delay)
  end
  shown, clicked = math.max(shown + selections, unconfirmed), math.max(kept * clicked + clicks, 0)
  if clicks > 0 then
    unconfirmed = math.max(unconfirmed - SHARES_CONFIRMED * shown * clicks / clicked, 0)
  end
  awaited = math.min(math.max(kept * still_awaited * awaited + awaits, 0), shown)
  spent = math.max(kept * spent + clicks * spend, 0)
  delays_ms = is_void and clicked * usual_delay or kept * delays_ms + clicks * age_ms
  account[ACCOUNT.recent] = {as_of_ms + passed, shown, awaited, clicked, spent, delays_ms, unconfirmed}
end

local function add_to_account(number, day, selected_ms, times, event)
  if number == 0 or not account_of(number) then return end
  local selections, spend = times * (event.selections or 0), times * (event.revenue or 0)
  add_to_recent(account_of(number), selections, times * (event.successes or 0),
    math.max(event.revenue or 0, 0), math.max(now_ms - (selected_ms or now_ms), 0))
  for _, period in ipairs(periods_to_change(number, day)) do
    period[PERIOD.selections] = period[PERIOD.selections] + selections
    add_exactly(period, PERIOD.spend, PERIOD.remainder, spend)
  end
end

-- Lists them as changed, and returns each as sync.lua sends it.
local function save_accounts()
  local saved = {}
  for number, account in pairs(changed_accounts) do
    local periods = {}
    for at, period in ipairs(account[ACCOUNT.periods]) do
      periods[at] = string.format('[%d,%d,%.17g,%.17g]', unpack(period))
    end
    local record = string.format('[%d,%.17g,%.17g,[', unpack(account)) .. table.concat(periods, ',')
      .. string.format('],[%d,%.9g,%.9g,%.9g,%.9g,%.9g,%.9g', unpack(account[ACCOUNT.recent]))
      .. string.format('],[%.17g' .. string.rep(',%.17g', 8) .. ']]', unpack(account[ACCOUNT.lines]))
    redis.call('HSET', accounts_key, whole(number), record)
    redis.call('ZADD', changes_key, whole(next_version()), 'c' .. whole(number))
    saved[#saved + 1] = '[' .. whole(number) .. ',' .. record .. ']'
  end
  if #saved > 0 then redis.call('HSET', head_key, 'version', whole(version)) end
  return saved
end
