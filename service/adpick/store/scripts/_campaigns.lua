-- A campaign's account: the terms that scripts need, and its selections and spend by period.
-- The first period is all time. The others are its latest days, each in the place day % DAYS_KEPT.
-- Several are kept, since a change of time zone can bring back the day before yesterday.
local ACCOUNT = {goal = 1, cpc = 2, cpm = 3, periods = 4}
local PERIOD = {day = 1, selections = 2, spend = 3, remainder = 4}
local DAYS_KEPT = 3

local accounts, changed_accounts = {}, {}

-- Returns false for a campaign that has been deleted.
local function account_of(number)
  if accounts[number] == nil then
    local record = redis.call('HGET', accounts_key, whole(number))
    accounts[number] = record and cjson.decode(record)
  end
  return accounts[number]
end

local function new_account()
  local periods = {}
  for at = 1, 1 + DAYS_KEPT do periods[at] = {0, 0, 0, 0} end
  return {NONE, 0, 0, periods}
end

-- Returns all time's period, and the day's unless that is too long ago. The account will be saved.
local function periods_to_change(number, day)
  changed_accounts[number] = account_of(number)
  local periods, at = account_of(number)[ACCOUNT.periods], 2 + day % DAYS_KEPT
  if day > periods[at][PERIOD.day] then periods[at] = {day, 0, 0, 0} end
  return {periods[1], day == periods[at][PERIOD.day] and periods[at] or nil}
end

local function add_to_account(number, day, selections, spend)
  if number == 0 or not account_of(number) then return end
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
    local record = string.format('[%d,%.17g,%.17g,[', unpack(account)) .. table.concat(periods, ',') .. ']]'
    redis.call('HSET', accounts_key, whole(number), record)
    redis.call('ZADD', changes_key, whole(next_version()), 'c' .. whole(number))
    saved[#saved + 1] = '[' .. whole(number) .. ',' .. record .. ']'
  end
  if #saved > 0 then redis.call('HSET', head_key, 'version', whole(version)) end
  return saved
end
