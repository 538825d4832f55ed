-- Creates a placement or changes its settings and campaigns, and adds or changes a page of its ads.
-- Only the settings and fields that are named change, and an empty value unsets one.
local edit = cjson.decode(ARGV[1])
local report_keys = {unpack(KEYS, OWN_KEYS + 1)}

-- The worker checked the edit against this edition of the placement; '' stands for none.
if edit.edition and edit.edition ~= (epoch and edition or '') then return 'outdated' end
if not epoch and not edit.edition then return 'no_placement' end
if edit.needs_no_counts and load_counts('total')[SELECTIONS] > 0 then return 'model_has_counts' end
local new_log_megabytes = tonumber(edit.settings.log_megabytes) or log_megabytes
if log_megabytes == 0 and new_log_megabytes > 0 and not may_use_streams() then return 'no_streams' end

local numbers = call_in_chunks('HMGET', numbers_key, edit.ids)
if edit.creates_ads then
  numbers = admit(edit.ids, false, edit.spared)
  if not numbers then return 'full' end
end

if not epoch then
  redis.call('SET', guard_key, FORMAT)
  redis.call('HSET', head_key, 'epoch', edit.epoch, 'first_epoch', edit.epoch,
    'secret', edit.secret, 'started_ms', whole(now_ms))
  redis.call('HSET', counts_key, 'total', NO_COUNTS)
  redis.call('HSET', history_key, 'version', '0')
end
for name, value in pairs(edit.settings) do
  if value == '' then redis.call('HDEL', head_key, name) else redis.call('HSET', head_key, name, value) end
end
if edit.forgets then drop_memory_and_journal() end
if log_megabytes > 0 and new_log_megabytes == 0 then drop_log() end

-- A deleted campaign's number still leads to its id, for the reports.
for _, campaign in ipairs(edit.deleted_campaigns) do
  redis.call('HDEL', accounts_key, whole(campaign.number))
  redis.call('ZREM', changes_key, 'c' .. whole(campaign.number))
  redis.call('HDEL', campaign_ids_key, '=' .. campaign.id)
end
local NEW_ACCOUNT =
  '[-1,0,0,[[0,0,0,0],[0,0,0,0],[0,0,0,0],[0,0,0,0]],[0,0,0,0,0,0,0,0,0],[0,0,0,0,0,0,0,0,0]]'
for _, campaign in ipairs(edit.campaigns) do
  local number = campaign.number
  redis.call('HSET', campaign_ids_key, whole(number), campaign.id, '=' .. campaign.id, whole(number))
  local account = account_of(number) or parse_account(NEW_ACCOUNT)
  accounts[number], changed_accounts[number] = account, account
  account.goal = whole(campaign.goal or NONE)
  account.cpc = string.format('%.17g', campaign.cpc or 0)
  account.cpm = string.format('%.17g', campaign.cpm or 0)
  -- So that it does not catch up on a pause, however short.
  if campaign.status == 'paused' then account.lines = {-1, -1, -1, 0, 0, 0, 0, 0, 0} end
  -- What it has used elsewhere only raises its figures, so sending it again is harmless.
  if campaign.used then
    local day, in_all, on_day = unpack(campaign.used)
    for at, period in ipairs(periods_to_change(number, math.min(day, edit.today))) do
      local selections, spend = unpack(at == 1 and in_all or on_day)
      period[PERIOD.selections] = math.max(period[PERIOD.selections], selections)
      period[PERIOD.spend] = math.max(period[PERIOD.spend], spend)
    end
  end
end
save_accounts()

-- Until its first cap, an ad's day is counted only in the report, which keeps selections quick.
local function caps_from_report(number, id)
  local caps = new_caps()
  for _, key in ipairs(report_keys) do
    caps[USED_ON_DAY] = caps[USED_ON_DAY] + cjson.decode(redis.call('HGET', key, id) or '[0]')[1]
  end
  if caps[USED_ON_DAY] == 0 then return caps end
  caps[DAY] = edit.today
  -- A row may include a deleted ad of the same id. The counts do not, but a reset empties them.
  local created_ms = math.floor(number / ROWS) * 1000
  if epoch == first_epoch or created_ms > tonumber(redis.call('HGET', head_key, 'started_ms')) then
    caps[USED_ON_DAY] = math.min(caps[USED_ON_DAY], load_counts(number)[SELECTIONS])
  end
  return caps
end

-- What the ad has used elsewhere only raises its figures, so sending it again is harmless.
local function raise_used(caps, total, day, on_day)
  caps[USED] = math.max(caps[USED], total)
  -- Opening a later day would forget today's selections.
  day = math.min(day, edit.today)
  if day > caps[DAY] then caps[DAY], caps[USED_ON_DAY], caps[DAY_BEGUN] = day, 0, now_ms end
  if day == caps[DAY] then caps[USED_ON_DAY] = math.max(caps[USED_ON_DAY], on_day) end
end

local function set_caps(number, ad, used)
  local caps, cap, daily_cap = load_caps(number), tonumber(ad[AD.max_selections]), tonumber(ad[AD.max_daily_selections])
  if not (cap or daily_cap or used or (caps and caps[USED] ~= NONE)) then return end
  caps = caps or caps_from_report(number, ad[AD.id])
  if caps[USED] == NONE then caps[USED] = load_counts(number)[SELECTIONS] end
  if used then raise_used(caps, unpack(cjson.decode('[' .. used .. ']'))) end
  caps[CAP], caps[DAILY_CAP] = cap or NONE, daily_cap or NONE
  save_caps(number, caps)
end

for at, number in ipairs(numbers) do
  local changes = edit.changes[at]
  if number and next(changes) then
    local ad = load_ad(number)
    for name, place in pairs(AD) do ad[place] = changes[name] or ad[place] end
    save_ad(number, ad)
    redis.call('ZREM', joined_key, number)
    set_caps(number, ad, changes.used)
  end
end
if not epoch or next(edit.settings) then stamp('revision') end
stamp('edition')
return {}
