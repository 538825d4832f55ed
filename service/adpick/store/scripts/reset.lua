-- Forgets all that a placement has learnt. The new epoch expires every decision made so far.
-- The blocks stay until they expire, so that a held selection is still reported only once.
local new_epoch, new_secret = ARGV[1], ARGV[2]

if not epoch then return 'no_placement' end
redis.call('HSET', head_key, 'epoch', new_epoch, 'secret', new_secret, 'started_ms', whole(now_ms))
redis.call('HDEL', head_key, 'has_slots')
redis.call('UNLINK', counts_key, converted_key, history_key)
redis.call('HSET', counts_key, 'total', NO_COUNTS)
redis.call('HSET', history_key, 'version', '0')
stamp('revision')
drop_memory_and_journal()
return {}
