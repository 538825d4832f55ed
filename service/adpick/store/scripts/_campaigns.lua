-- A campaign's account: the terms that scripts need, and its selections and spend by period.
-- The first period is all time. The others are its latest days, each in the place day % DAYS_KEPT.
-- Several are kept, since a change of time zone can bring back the day before yesterday.
local ACCOUNT = {goal = 1, cpc = 2, cpm = 3, periods = 4, recent = 5, lines = 6}
local PERIOD = {day = 1, selections = 2, spend = 3, remainder = 4}
local DAYS_KEPT, RECENT_SUMS = 3, 9

local accounts, changed_accounts = {}, {}

-- Returns false for a campaign that has been deleted.
local function account_of(number)
  if accounts[number] == nil then
    local record = redis.call('HGET', accounts_key, whole(number))
    accounts[number] = record and cjson.decode(record)
    -- A record may lack the last of the recent sums, which are then 0.
    if record then
      local recent = accounts[number][ACCOUNT.recent]
      for at = #recent + 1, RECENT_SUMS do recent[at] = 0 end
    end
  end
  return accounts[number]
end

local function new_account()
  local periods = {}
  for at = 1, 1 + DAYS_KEPT do periods[at] = {0, 0, 0, 0} end
  return {NONE, 0, 0, periods, {0, 0, 0, 0, 0, 0, 0, 0, 0}, {0, 0, 0, 0, 0, 0, 0, 0, 0}}
end

-- Returns all time's period, and the day's unless that is too long ago. The account will be saved.
local function periods_to_change(number, day)
  changed_accounts[number] = account_of(number)
  local periods, at = account_of(number)[ACCOUNT.periods], 2 + day % DAYS_KEPT
  if day > periods[at][PERIOD.day] then periods[at] = {day, 0, 0, 0} end
  return {periods[1], day == periods[at][PERIOD.day] and periods[at] or nil}
end

-- The block keeps its names from counting against the 200 that Lua allows.
local add_to_recent
do
  -- The recent sums, their ageing and the numbers are those of choice/pacing/late_clicks.py.
  local AS_OF_MS, SHOWN, AWAITED, CLICKED, SPENT, DELAYS_MS = 1, 2, 3, 4, 5, 6
  local UNCONFIRMED, GAP, GAP_END_MS = 7, 8, 9
  local MEMORY_MS, FIRST_DELAY_MS, CLICKS_BY_CHANCE = 3 * 86400000, 3600000, 5

  local function usual_delay(recent)
    return recent[CLICKED] > 0 and math.max(recent[DELAYS_MS] / recent[CLICKED], 1) or FIRST_DELAY_MS
  end

  local function age_recent(recent)
    local passed = now_ms - recent[AS_OF_MS]
    local kept = math.exp(-passed / MEMORY_MS)
    recent[AWAITED] = kept * math.exp(-passed / usual_delay(recent)) * recent[AWAITED]
    recent[SHOWN] = kept * (recent[SHOWN] - recent[UNCONFIRMED]) + recent[UNCONFIRMED]
    for at = CLICKED, DELAYS_MS do recent[at] = kept * recent[at] end
    recent[AS_OF_MS], recent[GAP] = now_ms, kept * recent[GAP]
  end

  -- What is taken back has faded since its selection.
  local function take_from_recent(recent, selections, clicks, spend, age_ms)
    local delay, faded = usual_delay(recent), math.exp(-age_ms / MEMORY_MS)
    local awaited = recent[AWAITED] - faded * math.exp(-age_ms / delay) * selections
    recent[UNCONFIRMED] = math.max(recent[UNCONFIRMED] - selections, 0)
    recent[SHOWN] = math.max(recent[SHOWN] - faded * selections, recent[UNCONFIRMED])
    recent[AWAITED] = math.min(math.max(awaited, 0), recent[SHOWN])
    recent[CLICKED] = math.max(recent[CLICKED] - faded * clicks, 0)
    recent[SPENT] = math.max(recent[SPENT] - faded * clicks * spend, 0)
    recent[DELAYS_MS] = recent[CLICKED] * delay
  end

  -- A click confirms a silence that chance can explain. A longer one becomes the gap, of which each
  -- click from that time confirms its share. A click by ad has no `selected_ms`, and may be from then.
  local function add_recent_clicks(recent, clicks, spend, age_ms, selected_ms)
    local longest = 2 * CLICKS_BY_CHANCE * recent[SHOWN] / (recent[CLICKED] + 1)
    if recent[UNCONFIRMED] > math.max(longest, recent[GAP]) then
      recent[UNCONFIRMED], recent[GAP], recent[GAP_END_MS] = 0, recent[UNCONFIRMED], now_ms
    end
    recent[UNCONFIRMED] = math.max(recent[UNCONFIRMED] - longest * clicks, 0)
    recent[CLICKED], recent[SPENT] = recent[CLICKED] + clicks, recent[SPENT] + clicks * spend
    recent[DELAYS_MS] = recent[DELAYS_MS] + clicks * age_ms
    if (selected_ms or 0) <= recent[GAP_END_MS] then
      recent[GAP] = math.max(recent[GAP] - recent[SHOWN] * clicks / recent[CLICKED], 0)
    end
  end

  function add_to_recent(recent, selections, clicks, spend, selected_ms)
    if now_ms > recent[AS_OF_MS] then age_recent(recent) end
    if selections > 0 then
      recent[SHOWN], recent[AWAITED] = recent[SHOWN] + selections, recent[AWAITED] + selections
      recent[UNCONFIRMED] = recent[UNCONFIRMED] + selections
    end
    if selections >= 0 and clicks == 0 then return end
    local age_ms = math.max(now_ms - (selected_ms or now_ms), 0)
    spend = math.max(spend, 0)
    if selections < 0 or clicks < 0 then
      take_from_recent(recent, math.max(-selections, 0), math.max(-clicks, 0), spend, age_ms)
    end
    if clicks > 0 then add_recent_clicks(recent, clicks, spend, age_ms, selected_ms) end
  end
end

local function add_to_account(number, day, selected_ms, times, event)
  if number == 0 or not account_of(number) then return end
  local selections, spend = times * (event.selections or 0), times * (event.revenue or 0)
  local recent, clicks = account_of(number)[ACCOUNT.recent], times * (event.successes or 0)
  add_to_recent(recent, selections, clicks, event.revenue or 0, selected_ms)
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
      .. string.format('],[%d,%.9g,%.9g,%.9g,%.9g,%.9g,%.9g,%.9g,%d', unpack(account[ACCOUNT.recent]))
      .. string.format('],[%.17g' .. string.rep(',%.17g', 8) .. ']]', unpack(account[ACCOUNT.lines]))
    redis.call('HSET', accounts_key, whole(number), record)
    redis.call('ZADD', changes_key, whole(next_version()), 'c' .. whole(number))
    saved[#saved + 1] = '[' .. whole(number) .. ',' .. record .. ']'
  end
  if #saved > 0 then redis.call('HSET', head_key, 'version', whole(version)) end
  return saved
end
