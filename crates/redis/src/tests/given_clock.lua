-- Stands before a script under test. The time is the last argument, and keys expire by that time too.
local server, given = redis, tonumber(table.remove(ARGV))

local function expiry_of(key)
  return tonumber(server.call('HGET', 'expiries', key) or math.huge)
end

local function expire(key, milliseconds)
  assert(tonumber(milliseconds) >= 0, 'an expiry in the past')
  return server.call('HSET', 'expiries', key, given + milliseconds * 1000)
end

for _, key in ipairs(KEYS) do
  if expiry_of(key) <= given or server.call('EXISTS', key) == 0 then
    server.call('DEL', key)
    server.call('HDEL', 'expiries', key)
  end
end

local redis = {}

function redis.call(command, key, ...)
  if command == 'TIME' then
    return { math.floor(given / 1000000), given % 1000000 }
  elseif command == 'PEXPIRE' then
    return expire(key, ...)
  elseif command == 'PTTL' then
    if expiry_of(key) <= given or server.call('EXISTS', key) == 0 then
      server.call('DEL', key)
      return -2
    end
    return expiry_of(key) == math.huge and -1 or (expiry_of(key) - given) / 1000
  elseif command == 'SET' then
    expire(key, select(3, ...))
    return server.call('SET', key, (...))
  end
  return server.call(command, key, ...)
end

redis.pcall = redis.call

