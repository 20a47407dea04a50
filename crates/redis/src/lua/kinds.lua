-- The arithmetic of each kind of limit. It is that of the core crate; `vectors.txt` holds the two together.

local COMMIT, LOOK, SURCHARGE, REFUND, RESET, CREDIT, CORRECT = 1, 2, 3, 4, 5, 6, 7
local RATE, WINDOW, SLIDING, LOG, SLOTS, VALUES = 1, 2, 3, 4, 5, 6
local MAX_COUNT = 2 ^ 36 - 1
local MAX_DEBT = 10 * 365 * 86400 * 1e9

-- Records of three numbers. A batch reads and writes each once, however many ops it has on it.
-- `changed` holds the new expiries.
local records, changed = {}, {}

local function read(key)
  local record = records[key]
  if not record then
    local packed = redis.call('GET', key)
    record = packed and { struct.unpack('<ddd', packed) } or { 0, 0, 0 }
    records[key] = record
  end
  return record[1], record[2], record[3]
end

local function write(key, expiry, first, second, third)
  local record = records[key]
  record[1], record[2], record[3], changed[key] = first, second, third, expiry
end

-- Each kind has `look`, which sets op.used, count, ends_in (in ns) and earlier; then `add` and `refund`.
-- Those that take a cost also have `credit`.

-- A record is a moment, and the debt in nanoseconds at that moment.
local rate = {}

function rate.look(op)
  local moment, debt = read(op.key)
  op.used = max(0, debt - max(0, now - moment) * 1000)
  op.ends_in = op.used
end

function rate.add(op, amount)
  local debt = max(0, min(op.used + amount, MAX_DEBT))
  op.mark = now + ceil(debt / 1000)
  write(op.key, op.mark, now, debt, 0)
end

function rate.refund(op)
  -- What time has already paid of the charge is not paid again.
  rate.add(op, -min(op.amount, max(0, op.mark - now) * 1000))
end

function rate.credit(op)
  rate.add(op, -op.amount)
end

-- A record is a window's end, its count, and for a sliding quota the count of the window before.
local window = {}

local function end_of_new_window(op)
  return op.window + (op.boundary > 0 and now - (now - op.boundary) % op.window or now - now % 1000)
end

function window.look(op)
  local ends, count, earlier = read(op.key)
  if ends <= now then
    earlier = op.kind == SLIDING and ends + op.window > now and count or 0
    ends, count = ends + op.window, 0
  end
  if count + earlier == 0 then
    ends = end_of_new_window(op)
  end
  op.ends, op.count, op.earlier, op.ends_in = ends, count, earlier, (ends - now) * 1000
  op.used = count + ceil(earlier * ceil(min(ends - now, op.window) / 1000) / (op.window / 1000))
end

function window.add(op, amount)
  op.mark = op.ends
  local expiry = op.kind == SLIDING and op.ends + op.window or op.ends
  write(op.key, expiry, op.ends, max(0, min(op.count + amount, MAX_COUNT)), op.earlier)
end

function window.refund(op)
  -- A count that has saturated may stand for any amount, and stays.
  if op.mark == op.ends and op.count < MAX_COUNT then
    window.add(op, -op.amount)
  elseif op.mark == op.ends - op.window and op.earlier > 0 and op.earlier < MAX_COUNT then
    op.earlier = max(0, op.earlier - op.amount)
    window.add(op, 0)
  end
end

function window.credit(op)
  op.earlier = max(0, op.earlier - max(0, op.amount - op.count))
  window.add(op, -op.amount)
end

-- A sorted set of marks, each scored with the moment that it leaves: a log's requests, or conn slots.
local entries = {}
local after_now = string.format('(%.0f', now)

local function member(op)
  return string.format('%.0f', op.mark)
end

function entries.look(op)
  op.count = redis.call('ZCOUNT', op.key, after_now, '+inf')
  op.used = op.count
  if op.kind == LOG then
    local place = -min(op.count, max(1, op.allowed + 1))
    local leaves = op.count > 0 and redis.call('ZRANGE', op.key, place, place, 'WITHSCORES')[2]
    op.ends_in = (leaves and leaves - now or op.window) * 1000
  end
end

function entries.add(op)
  redis.call('ZADD', op.key, now + op.window, member(op))
  redis.call('PEXPIRE', op.key, keep_until(now + op.window))
  redis.call('ZREMRANGEBYSCORE', op.key, '-inf', now)
end

function entries.refund(op)
  redis.call('ZREM', op.key, member(op))
end

-- A sorted set of the different values in a window, each scored with the window's end. The mark is the request's value.
local values = { refund = entries.refund }

function values.look(op)
  local ends = tonumber(redis.call('ZRANGE', op.key, -1, -1, 'WITHSCORES')[2] or 0)
  -- `ZSCORE` is not among the commands that the manual's ACL allows.
  op.is_seen = op.action == COMMIT and tonumber(redis.call('ZADD', op.key, 'XX', 'INCR', 0, member(op)) or 0) > now
  op.ends = ends > now and ends or end_of_new_window(op)
  op.count = redis.call('ZCOUNT', op.key, after_now, '+inf') - (op.is_seen and 1 or 0)
  op.used, op.ends_in = op.count, (op.ends - now) * 1000
end

function values.add(op)
  redis.call('ZREMRANGEBYSCORE', op.key, '-inf', now)
  redis.call('ZADD', op.key, op.ends, member(op))
  redis.call('PEXPIRE', op.key, keep_until(op.ends))
end

local kinds = {
  [RATE] = rate, [WINDOW] = window, [SLIDING] = window, [LOG] = entries, [SLOTS] = entries, [VALUES] = values,
}

