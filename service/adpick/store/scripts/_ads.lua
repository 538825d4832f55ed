-- An ad's record is tab-separated text. AD has each field's place; empty ones at the end are left off.

-- Returns nothing for an ad that has been deleted.
local function load_ad(number)
  local record, ad = redis.call('HGET', ads_key, number), {}
  if not record then return end
  for field in string.gmatch(record .. '\t', '([^\t]*)\t') do ad[#ad + 1] = field end
  return ad
end
