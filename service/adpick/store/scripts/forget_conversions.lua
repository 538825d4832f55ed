-- Forgets up to a page of the conversions that were counted before a time, and returns how many.
-- An entry of the queue is that time in Unix seconds, and then a field of the hash.
local before, page_size = tonumber(ARGV[1]), tonumber(ARGV[2])

if not epoch then return 'no_placement' end
local names = {}
for _, entry in ipairs(redis.call('LRANGE', conversions_queue_key, '0', whole(page_size - 1))) do
  local seconds, name = string.match(entry, '^(%d+)(.*)$')
  if tonumber(seconds) >= before then break end
  names[#names + 1] = name
end
if #names > 0 then
  call_in_chunks('HDEL', conversions_key, names)
  redis.call('LTRIM', conversions_queue_key, whole(#names), '-1')
end
return {#names}
