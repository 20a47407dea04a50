-- A zone's bans, which each machine copies into its own memory.
-- `changes` scores each digest with the moment of its last change, so a machine reads only what is new.
-- `details` has its end, when it could pass, and until when a machine may still hold an older version.
local changes, details = KEYS[1], KEYS[2]
local READ, START, IMPOSE = 0, 1, 2
local action, number, retry, digest = struct.unpack('<dddc16', ARGV[2])
local PAGE = 512

local function read(member)
  local packed = redis.call('HGET', details, member)
  if not packed then
    return 0, 0, 0
  end
  return struct.unpack('<ddd', packed)
end

local newest = tonumber(redis.call('ZRANGE', changes, -1, -1, 'WITHSCORES')[2] or 0)

if action == READ then
  -- A cursor from the future belongs to a store that has since been replaced.
  local cursor = number > max(now, newest) and 0 or number
  local page = redis.call('ZRANGEBYSCORE', changes, string.format('(%.0f', cursor), '+inf', 'WITHSCORES', 'LIMIT', 0, PAGE)
  reply[2] = struct.pack('<dd', tonumber(page[#page] or cursor), #page == 2 * PAGE and 1 or 0)
  for index = 1, #page, 2 do
    local ends, passes = read(page[index])
    reply[#reply + 1] = struct.pack('<c16dd', page[index], max(0, ends - now), max(0, passes - now))
  end
  return table.concat(reply)
end

local ends, _, matters_until = read(digest)
if action == IMPOSE or ends <= now then
  -- A minute more, since a machine may have made a ban of its own that a lifting should end.
  matters_until = max(matters_until, now + number + 60000000)
  redis.call('HSET', details, digest, struct.pack('<ddd', now + number, now + retry, matters_until))
  redis.call('ZADD', changes, max(now, newest + 1), digest)
  -- Each by itself, since a store that is short of memory may have evicted just one.
  for _, key in ipairs(KEYS) do
    if redis.call('PTTL', key) < tonumber(keep_until(matters_until)) then
      redis.call('PEXPIRE', key, keep_until(matters_until))
    end
  end
end

-- Each write tries three entries at scattered places, which keeps ended ones to about a third.
for try = 1, 3 do
  local place = (now % 1000003 + try * 7919) % max(1, redis.call('ZCARD', changes))
  local member = redis.call('ZRANGE', changes, place, place)[1]
  if member and select(3, read(member)) <= now then
    redis.call('ZREM', changes, member)
    redis.call('HDEL', details, member)
  end
end
return reply[1]
