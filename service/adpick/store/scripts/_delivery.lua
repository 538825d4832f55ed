-- Adds selections and clicks to a campaign's account. The recent sums, their ageing and the numbers
-- are those of choice/pacing/late_clicks.py.
local add_to_account

-- A script makes its functions anew on every call, so other placements go without these.
if has_campaigns then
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

  local function add_to_recent(recent, selections, clicks, spend, selected_ms)
    -- A record may lack the last of the sums, which are then 0.
    for at = #recent + 1, GAP_END_MS do recent[at] = 0 end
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

  function add_to_account(number, day, selected_ms, times, event)
    local account = account_of(number)
    if not account then return end
    local selections, clicks = times * (event.selections or 0), times * (event.successes or 0)
    local revenue = event.revenue or 0
    add_to_recent(decoded(account, 'recent'), selections, clicks, revenue, selected_ms)
    for _, period in ipairs(periods_to_change(number, day)) do
      period[PERIOD.selections] = period[PERIOD.selections] + selections
      if revenue ~= 0 then add_exactly(period, PERIOD.spend, PERIOD.remainder, times * revenue) end
    end
  end
end
