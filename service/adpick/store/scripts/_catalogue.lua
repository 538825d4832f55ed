-- Adds and removes ads.
-- An ad's number is a generation followed by a five-digit row. Rows are reused; numbers never.
local ROWS = 100000
local IDLE_MS = 30 * 86400 * 1000

local function drop_caps(number)
  if has_caps and redis.call('HDEL', caps_key, number) == 1 and redis.call('HLEN', caps_key) == 0 then
    redis.call('HDEL', head_key, 'has_caps')
  end
end

-- Lists an ad's definition as changed. `kept` is false when it is being removed.
local function stamp_ad(number, old_version, kept)
  next_version()
  ads_digest = (ads_digest + (kept and version or 0) - old_version) % DIGEST_MODULUS
  redis.call('ZADD', changes_key, whole(version), '-' .. number)
  redis.call('HSET', head_key, 'version', whole(version), 'digest', whole(ads_digest))
end

local function save_ad(number, ad)
  stamp_ad(number, ad[AD.version], true)
  ad[AD.version] = whole(version)
  for _, place in pairs(AD) do ad[place] = ad[place] or '' end
  redis.call('HSET', ads_key, number, (string.gsub(table.concat(ad, '\t'), '\t+$', '')))
end

local function remove_ad(number)
  local ad, counts, total = load_ad(number), load_counts(number), load_counts('total')
  stamp_ad(number, ad[AD.version], false)
  for field = VERSION, FAILURES do total[field] = total[field] - counts[field] end
  total[VERSION] = total[VERSION] % DIGEST_MODULUS
  total[AMOUNT] = total[SUCCESSES] > 0 and total[AMOUNT] - counts[SUCCESSES] * counts[MEAN] or 0
  redis.call('HSET', counts_key, 'total', encode_counts(total))
  redis.call('HDEL', counts_key, number)
  redis.call('HDEL', converted_key, number)
  redis.call('HDEL', ads_key, number)
  redis.call('HDEL', numbers_key, ad[AD.id])
  redis.call('ZREM', changes_key, number, 'v' .. number)
  redis.call('ZREM', joined_key, number)
  redis.call('RPUSH', free_key, number)
  drop_caps(number)
end

local function create_ad(id)
  local generation, row = tonumber(clock[1]), redis.call('HLEN', ads_key)
  local predecessor = redis.call('LPOP', free_key)
  if predecessor then
    redis.call('ZREM', changes_key, '-' .. predecessor)
    row = predecessor % ROWS
    generation = math.max(generation, (predecessor - row) / ROWS + 1)
  end
  local number = whole(generation * ROWS + row)
  save_ad(number, {[AD.version] = 0, [AD.id] = id})
  redis.call('HSET', numbers_key, id, number)
  return number
end

local function idle_ads(most)
  return redis.call(
    'ZRANGEBYSCORE', joined_key, '-inf', '(' .. whole(now_ms - IDLE_MS), 'LIMIT', '0', most)
end

-- Frees `wanted` rows by removing idle ads other than `spared`. If it cannot, it removes none.
local function make_room(wanted, spared)
  local lacking = redis.call('HLEN', ads_key) + wanted - ROWS
  if lacking <= 0 then return true end
  local is_spared, replaced = {}, {}
  for _, number in ipairs(spared) do is_spared[number] = true end
  for _, number in ipairs(idle_ads(whole(lacking + #spared))) do
    if not is_spared[number] and #replaced < lacking then replaced[#replaced + 1] = number end
  end
  if #replaced < lacking then return false end
  for _, number in ipairs(replaced) do remove_ad(number) end
  return true
end

-- Returns the numbers of the distinct `ids`, creating the ads that are new, or nil if they do
-- not all fit. Only ads that are `joining` through a selection may be replaced later.
local function admit(ids, joining, spared)
  local numbers, new = call_in_chunks('HMGET', numbers_key, ids), #ids
  for _, number in ipairs(numbers) do
    if number then spared[#spared + 1], new = number, new - 1 end
  end
  if not make_room(new, spared) then return nil end
  for at, id in ipairs(ids) do
    if not numbers[at] then
      numbers[at] = create_ad(id)
      if joining then redis.call('ZADD', joined_key, whole(now_ms), numbers[at]) end
    elseif not joining then
      redis.call('ZREM', joined_key, numbers[at])
    end
  end
  return numbers
end
