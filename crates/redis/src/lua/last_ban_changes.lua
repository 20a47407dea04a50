-- The moment of the last change to the bans of each of several zones, or 0.
for index, changes in ipairs(KEYS) do
  reply[index + 1] = struct.pack('<d', tonumber(redis.call('ZRANGE', changes, -1, -1, 'WITHSCORES')[2] or 0))
end
return table.concat(reply)
