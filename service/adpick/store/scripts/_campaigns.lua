-- A campaign's account: the terms that scripts need, and its selections and spend by period.
-- The first period is all time. The others are its latest days, each in the place day % DAYS_KEPT.
-- Several are kept, since a change of time zone can bring back the day before yesterday.
-- The record is the JSON array [goal, cpc, cpm, periods, recent, lines].
local PERIOD = {day = 1, selections = 2, spend = 3, remainder = 4}
local DAYS_KEPT = 3

local accounts, changed_accounts = {}, {}

-- Formatting numbers is slow, so an account's parts stay text until they are needed.
local function parse_account(record)
  local goal, cpc, cpm, all_time, day_0, day_1, day_2, recent, lines = string.match(record,
    '%[(.-),(.-),(.-),.-%[.-(%b[]).-(%b[]).-(%b[]).-(%b[]).-(%b[]).-(%b[])')
  local periods = {all_time, day_0, day_1, day_2}
  return {goal = goal, cpc = cpc, cpm = cpm, periods = periods, recent = recent, lines = lines}
end

local function decoded(parts, name)
  if type(parts[name]) == 'string' then parts[name] = cjson.decode(parts[name]) end
  return parts[name]
end

-- Returns false for a campaign that has been deleted.
local function account_of(number)
  if accounts[number] == nil then
    local record = redis.call('HGET', accounts_key, whole(number))
    accounts[number] = record and parse_account(record)
  end
  return accounts[number]
end

-- Returns all time's period, and the day's unless that is too long ago. The account will be saved.
local function periods_to_change(number, day)
  changed_accounts[number] = accounts[number]
  local periods, at = accounts[number].periods, 2 + day % DAYS_KEPT
  if day > decoded(periods, at)[PERIOD.day] then periods[at] = {day, 0, 0, 0} end
  return {decoded(periods, 1), day == periods[at][PERIOD.day] and periods[at] or nil}
end

-- Lists them as changed, and returns each as sync.lua sends it.
local function save_accounts()
  if not next(changed_accounts) then return {} end
  local function encoded(part, layout)
    return type(part) == 'string' and part or string.format(layout, unpack(part))
  end
  local saved, fields, changes = {}, {}, {}
  for number, account in pairs(changed_accounts) do
    local periods = account.periods
    for at = 1, #periods do periods[at] = encoded(periods[at], '[%d,%d,%.17g,%.17g]') end
    local record = '[' .. account.goal .. ',' .. account.cpc .. ',' .. account.cpm
      .. ',[' .. table.concat(periods, ',') .. '],'
      .. encoded(account.recent, '[%d,%.9g,%.9g,%.9g,%.9g,%.9g,%.9g,%.9g,%d]') .. ','
      .. encoded(account.lines, '[%.17g,%.17g,%.17g,%.17g,%.17g,%.17g,%.17g,%.17g,%.17g]') .. ']'
    local at, field = #saved + 1, whole(number)
    saved[at] = '[' .. field .. ',' .. record .. ']'
    fields[2 * at - 1], fields[2 * at] = field, record
    changes[2 * at - 1], changes[2 * at] = whole(next_version()), 'c' .. field
  end
  call_in_chunks('HSET', accounts_key, fields)
  call_in_chunks('ZADD', changes_key, changes)
  redis.call('HSET', head_key, 'version', whole(version))
  return saved
end
