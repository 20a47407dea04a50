-- A health check. It writes, so that a replica or a store out of memory fails it.
if KEYS[1] then
  redis.call('SET', KEYS[1], '', 'PX', keep_until(now))
end
return reply[1]
