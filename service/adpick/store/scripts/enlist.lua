-- Adds a placement to the list of those in some trouble. Only the `most` worst stay listed.
local list_key, name, how_bad, most = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3])

redis.call('ZADD', list_key, how_bad, name)
return redis.call('ZREMRANGEBYRANK', list_key, '0', string.format('%d', -most - 1))
