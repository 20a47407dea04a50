-- A zone's bans, which each machine copies into its own memory.
-- `changes` scores each digest with the moment of its last change, so a machine reads only what is new.
-- `details` has its end, when it could pass, and until when a machine may still hold an older version.
-- A change that arrived late has a fourth number there: when it was made.
local changes, details, input = KEYS[1], KEYS[2], ARGV[2]
local START, IMPOSE, RESTORE = 1, 2, 3
local PAGE = 512

local function read(digest)
  local packed = redis.call('HGET', details, digest)
  if not packed then
    return 0, 0, 0
  end
  local ends, passes, matters_until, rest = struct.unpack('<ddd', packed)
  return ends, passes, matters_until, #packed > rest and (struct.unpack('<d', packed, rest)) or nil
end

local function time_left(ends, passes)
  return struct.pack('<dd', max(0, ends - now), max(0, passes - now))
end

local newest = tonumber(redis.call('ZRANGE', changes, -1, -1, 'WITHSCORES')[2] or 0)
local cursor, position = struct.unpack('<d', input)

if cursor >= 0 then
  local since = string.format('%.0f', cursor)
  if cursor > newest or cursor > 0 and redis.call('ZCOUNT', changes, '-inf', since) == 0 then
    return reply[1] .. struct.pack('<ddd', cursor, 0, 1)
  end
  local page = redis.call('ZRANGEBYSCORE', changes, '(' .. since, '+inf', 'WITHSCORES', 'LIMIT', 0, PAGE)
  reply[2] = struct.pack('<ddd', tonumber(page[#page] or cursor), #page == 2 * PAGE and 1 or 0, 0)
  for index = 1, #page, 2 do
    reply[#reply + 1] = page[index] .. time_left(read(page[index]))
  end
  return table.concat(reply)
end

-- Whoever sent a late change sends it again, with its age.
if is_late then
  return reply[1]
end

-- `ZSCORE` is not among the commands that the manual's ACL allows.
local function score_of(digest)
  return tonumber(redis.call('ZADD', changes, 'XX', 'INCR', 0, digest) or 0)
end

local kept_until = 0
while position <= #input do
  local action, length, retry, kept, when, digest
  action, length, retry, kept, when, digest, position = struct.unpack('<dddddc16', input, position)
  local ends, passes, matters_until, made = read(digest)
  local applies = action == IMPOSE or ends <= now
  if action == RESTORE then
    -- A restored ban counts as older than any change.
    applies, made = applies and score_of(digest) <= when, 0
  elseif when > 0 then
    applies, made = applies and (made or score_of(digest)) <= now - when, now - when
  else
    made = nil
  end
  if applies then
    -- A minute more, since a machine may have made a ban of its own that a lifting should end.
    ends, passes, matters_until = now + length, now + retry, max(matters_until, now + kept + 60000000)
    newest, kept_until = max(now, newest + 1), max(kept_until, matters_until)
    local packed = struct.pack('<ddd', ends, passes, matters_until) .. (made and struct.pack('<d', made) or '')
    redis.call('HSET', details, digest, packed)
    redis.call('ZADD', changes, newest, digest)
  end
  reply[#reply + 1] = time_left(ends, passes)
end

-- Each by itself, since a store that is short of memory may have evicted just one.
for _, key in ipairs(kept_until > 0 and KEYS or {}) do
  if redis.call('PTTL', key) < tonumber(keep_until(kept_until)) then
    redis.call('PEXPIRE', key, keep_until(kept_until))
  end
end

-- Each call tries three entries at scattered places, which keeps ended ones to about a third.
for try = 1, 3 do
  local place = (now % 1000003 + try * 7919) % max(1, redis.call('ZCARD', changes))
  local digest = redis.call('ZRANGE', changes, place, place)[1]
  if digest and select(3, read(digest)) <= now then
    redis.call('ZREM', changes, digest)
    redis.call('HDEL', details, digest)
  end
end
return table.concat(reply) .. struct.pack('<d', newest)
