-- The start of every script. Times are microseconds, which a double holds exactly.
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local is_late = now > struct.unpack('<d', ARGV[1])
local reply = { struct.pack('<dd', now, is_late and 1 or 0) }

local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max

-- The milliseconds to keep a key that matters until `moment`.
local GRACE = 1000
local function keep_until(moment)
  return string.format('%.0f', ceil((moment - now) / 1000) + GRACE)
end

