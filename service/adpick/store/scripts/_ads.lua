-- An ad's record is tab-separated text. AD has each field's place; empty ones at the end are left off.

-- Returns nothing for an ad that has been deleted.
local function load_ad(number)
  local record, ad = redis.call('HGET', ads_key, number), {}
  if not record then return end
  for field in string.gmatch(record .. '\t', '([^\t]*)\t') do ad[#ad + 1] = field end
  return ad
end

-- For scripts that change no ad. One that has been deleted has no fields.
local ads = {}
local function ad_of(number)
  ads[number] = ads[number] or load_ad(number) or {}
  return ads[number]
end
