-- Counts a batch of rewards, in order, and returns a letter for each:
-- r recorded, d duplicate, e expired, l its mark is lost, u unknown ad; and for a conversion,
-- w past its window, c its id has another value.
-- A reward is the name of one of the COUNTERS, and its arguments. The value `false` withdraws the
-- selection, and 'void' voids it. `today` is the day and its report's place in KEYS.
local known_revision, steady_ms, keeps_amounts, default_price, most_revenue, today, rewards =
  unpack(cjson.decode(ARGV[1]))
-- Every reward has a description, or none has. With the log on, each reward's body follows `shared`.
local descriptions, shared = ARGV[2], ARGV[3]

if not epoch then return 'no_placement' end
-- The worker checked these rewards against the epoch and settings of that revision.
if known_revision ~= revision then return 'outdated' end

local function has_unanswered(counts)
  return counts[SELECTIONS] > counts[SUCCESSES] + counts[FAILURES]
end

-- `state` is the one that the decision leaves. Only a void leaves NON_ZERO, and takes back a 1.
local function count(cell, described, price, selections, value, state)
  local reward = value or 0
  local successes = reward ~= 0 and 1 or 0
  local failures = (value == 0 and 1 or 0) - (state == ZERO and 1 or 0)
  if state == NON_ZERO then reward, successes = 1, -1 end
  add_to_counts(cell, selections, successes, failures)
  add_to_caps(cell, selections, cell.is_by_ad, cell[SELECTED_MS])
  local revenue = math.max(math.min(reward * price, most_revenue), -most_revenue)
  add_to_reports(cell, selections, selection_in(cell))
  add_to_reports(cell, successes, {successes = 1, reward = reward, revenue = revenue})
  if described ~= '' then add_to_journal(described, selections, successes, failures) end
  if keeps_amounts and reward ~= 0 then
    -- Welford's update: a sum of squares would cancel to noise over billions of rewards.
    local counts = counts_of(cell[NUMBER])
    local distance = reward - counts[MEAN]
    counts[MEAN] = counts[MEAN] + distance / counts[SUCCESSES]
    counts[SCATTER] = counts[SCATTER] + distance * (reward - counts[MEAN])
    total[AMOUNT] = total[AMOUNT] + reward
  end
end

local function eight_bytes(number)
  local bytes = ''
  for _ = 1, 8 do
    bytes, number = string.char(number % 256) .. bytes, math.floor(number / 256)
  end
  return bytes
end

-- Returns the number of the ad's campaign, and its prices now: of a click, and of 1,000 selections.
local function prices_of(ad)
  local id = ad[AD.campaign] or ''
  local campaign = id ~= '' and tonumber(redis.call('HGET', campaign_ids_key, '=' .. id)) or 0
  local account = campaign > 0 and account_of(campaign) or {cpc = 0, cpm = 0}
  local cpc, cpm = tonumber(account.cpc), tonumber(account.cpm)
  return campaign, cpm > 0 and 0 or tonumber(ad[AD.bid]) or (cpc > 0 and cpc or default_price), cpm
end

local has_slots
-- The cell for an ad's rewards by ad, with the price of a click. False if there is no such ad.
local function cell_by_ad(id)
  local number = redis.call('HGET', numbers_key, id)
  if not number then return false end
  -- Such a reward's group is unknown, so the day's lift cannot be told.
  add_to_sums(lift_key, whole(today[1]) .. ' by_ad', 1, A_SELECTION)
  local campaign, price, cpm = prices_of(ad_of(number))
  -- Until a second slot is filled, the click was in the first, which would otherwise be rated
  -- too low for good. A model with a journal must know that it came without its context.
  if has_slots == nil then has_slots = redis.call('HEXISTS', head_key, 'has_slots') == 1 end
  local slot = descriptions == '' and not has_slots and 0
  return {number, id, slot, false, 0, campaign, cpm, today[1], today[2], now_ms,
    is_by_ad = true, price = price}
end

local cells_by_ad = {}
local function reward_ad(described, value, id)
  if cells_by_ad[id] == nil then cells_by_ad[id] = cell_by_ad(id) end
  local cell = cells_by_ad[id]
  if not cell then return 'u' end
  local number = cell[NUMBER]
  -- A description begins with the ad's number, which the worker may not know.
  if described ~= '' then described = eight_bytes(tonumber(number)) .. string.sub(described, 9) end
  count(cell, described, cell.price, has_unanswered(counts_of(number)) and 0 or 1, value)
  return 'r', cell
end

local DIGITS = {'1', '2', '3'}
local latest_expiry, dropped = {}, {}
local function reward_decision(described, value, cell, price, block, index, expires_ms)
  local block_key, offset = KEYS[block], state_offset(index)
  -- Judged by the clock that expires the block, so no reward outlives its duplicate mark.
  if now_ms >= expires_ms then return 'e' end
  cell[ID] = ad_of(cell[NUMBER])[AD.id]
  if not cell[ID] then return 'u' end
  if dropped[block] == nil then
    dropped[block] = redis.call('EXISTS', block_key) == 0 and is_listed(block_key)
  end
  if dropped[block] then return 'l' end

  local new_state = (not value and WITHDRAWN) or (value == 0 and ZERO) or NON_ZERO
  -- Swapping in the new state at once saves a call; a duplicate swaps the old one back.
  local stored, lost, state = unpack(redis.call('BITFIELD', block_key, 'GET', 'u15', '0',
    'GET', 'u13', LOST_AT, 'SET', 'u2', offset, DIGITS[new_state]))
  if index < lost then return 'l' end
  if value == 'void' then
    local bit = whole(VOIDED_AT + index)
    if redis.call('BITFIELD', block_key, 'SET', 'u1', bit, '1')[1] == 1 then return 'd' end
    if state == ZERO or state == WITHDRAWN then return 'r', cell end
    value = 0
  elseif state == NON_ZERO or state == new_state or (state == ZERO and not value) then
    redis.call('BITFIELD', block_key, 'SET', 'u2', offset, DIGITS[state])
    return 'd'
  end

  local is_waiting = index < stored and state == OPEN and has_unanswered(counts_of(cell[NUMBER]))
  local selections = (is_waiting or state == ZERO or state == NON_ZERO) and 0 or 1
  if not value then selections = is_waiting and -1 or 0 end
  count(cell, described, price, selections, value, state)

  if index >= stored then
    redis.call('BITFIELD', block_key, 'SET', 'u1', '15', '1')
    latest_expiry[block_key] = math.max(latest_expiry[block_key] or 0, expires_ms)
  end
  return 'r', cell
end

local COUNTERS = {ad = reward_ad, decision = reward_decision, conversion = count_conversion}
local outcomes = {}
for at, reward in ipairs(rewards) do
  local described = string.sub(descriptions, (at - 1) * DESCRIPTION_BYTES + 1, at * DESCRIPTION_BYTES)
  effects = shared and {}
  local letter, counted_in = COUNTERS[reward[1]](described, unpack(reward, 2))
  if shared and counted_in then log_outcome(shared, ARGV[3 + at], counted_in) end
  outcomes[at] = letter
end
for block_key, expires_ms in pairs(latest_expiry) do
  keep_block(block_key, expires_ms, steady_ms, true)
end
save_all()
finish_log()
return {table.concat(outcomes)}
