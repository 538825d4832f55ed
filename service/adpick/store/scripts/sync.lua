-- Stores a worker's new selections, if it sends any, and returns what changed since it last asked.
local known_epoch, known_revision, cursor, page_size, write, pacing = unpack(cjson.decode(ARGV[1]))
-- See `Pacing` in writes.py. It is false for a placement with no campaigns.
local hour, requests, wants_traffic, paces_revenue, by_campaign = unpack(pacing or {})

if not epoch then return 'no_placement' end

if pacing and requests > 0 then add_to_traffic(hour, requests) end
local traffic = has_campaigns and (wants_traffic or known_revision ~= revision) and traffic_as_json()

local was_current = cursor == version
local turned_down, new_accounts, counted, records, total_record
if #write > 0 then
  turned_down, new_accounts, counted, records, total_record = commit(write, paces_revenue, by_campaign)
  finish_log()
end

local defined, definitions, converted, complete = {}, {}, {}, true
if was_current then
  -- Nothing else has changed, so there is nothing to look up.
  new_accounts, counted, records, cursor = new_accounts or {}, counted or {}, records or {}, version
else
  if known_epoch ~= epoch then cursor = 0 end
  local members = cursor < version and redis.call(
    'ZRANGEBYSCORE', changes_key, '(' .. whole(cursor), '+inf', 'LIMIT', '0', whole(page_size)) or {}
  counted, new_accounts = {}, {}
  -- A member is an ad's number: alone for its counts, after a minus for its definition, or after
  -- a `v` for its conversions. A campaign's number after a `c` is for its account.
  for at, member in ipairs(members) do
    local sign = string.sub(member, 1, 1)
    if sign == 'c' then
      local number = string.sub(member, 2)
      new_accounts[#new_accounts + 1] = '[' .. number .. ',' .. redis.call('HGET', accounts_key, number) .. ']'
    elseif sign == 'v' then
      local number = string.sub(member, 2)
      local totals = redis.call('HGET', converted_key, number) or NO_CONVERSIONS
      converted[#converted + 1] = '[' .. number .. ',' .. totals .. ']'
    elseif sign == '-' then
      local number = string.sub(member, 2)
      defined[#defined + 1] = number
      definitions[#defined] = number .. '\t' .. (redis.call('HGET', ads_key, number) or '')
    else
      counted[#counted + 1] = member
    end
    -- Definitions and accounts are slow for a worker to apply, so each fills four places.
    complete = at + 3 * (#defined + #new_accounts) < page_size
    if not complete then
      cursor = redis.call('ZSCORE', changes_key, member)
      break
    end
  end
  if complete then cursor = version end
  records = call_in_chunks('HMGET', counts_key, counted)
  for at = 1, #records do records[at] = records[at] or NO_COUNTS end
end

-- Caps also move when counts do not, as across a reset, so a refusal brings its own reasons.
local deliveries = {}
for _, listed in ipairs(has_caps == '1' and {counted, defined, turned_down or {}} or {}) do
  for at, caps in ipairs(call_in_chunks('HMGET', caps_key, listed)) do
    if caps and string.sub(caps, 1, #NEVER_CAPPED) ~= NEVER_CAPPED then
      deliveries[#deliveries + 1] = '[' .. listed[at] .. ',' .. caps .. ']'
    end
  end
end

local reply = {
  string.format('[%d,%d,%d,%s,%s,%s,%s,%s,%s,%s,[', now_ms, cursor, version, tostring(complete),
    tostring(was_current), tostring(turned_down ~= nil), edition, memory_version, ads_digest,
    total_record or redis.call('HGET', counts_key, 'total'))
    .. table.concat(counted, ',') .. '],[' .. table.concat(records, ',') .. '],['
    .. table.concat(deliveries, ',') .. '],[' .. table.concat(new_accounts, ',') .. '],['
    .. table.concat(converted, ',') .. '],' .. (traffic or 'null') .. ']',
  table.concat(definitions, '\n'),
}
if known_revision ~= revision then reply[3] = redis.call('HGETALL', head_key) end
return reply
