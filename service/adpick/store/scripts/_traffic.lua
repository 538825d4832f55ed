-- Counts a placement's requests by the hour, for as long as choice/pacing/traffic.py reads them.
local function add_to_traffic(hour, requests)
  if redis.call('HINCRBY', traffic_key, whole(hour), whole(requests)) > requests then return end
  for _, other in ipairs(redis.call('HKEYS', traffic_key)) do
    if math.abs(hour - other) > 15 * 24 then redis.call('HDEL', traffic_key, other) end
  end
end

local function traffic_as_json()
  local flat, hours = redis.call('HGETALL', traffic_key), {}
  for at = 1, #flat, 2 do hours[#hours + 1] = '"' .. flat[at] .. '":' .. flat[at + 1] end
  return '{' .. table.concat(hours, ',') .. '}'
end
