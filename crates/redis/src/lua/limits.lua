-- Runs a batch of jobs, each a list of ops on one key apiece. The commits of a job are all or nothing.
-- ARGV[3] names the call's receipt or is empty, ARGV[4] is how long to keep it, and the rest are receipts to delete.

local ENFORCE, REHEARSE = 1, 2

-- A receipt that exists already is that of a correction, which has taken this call for one that never ran.
local own_receipt, needs_receipt = ARGV[3], false
local is_too_late = own_receipt ~= '' and (try('PTTL', own_receipt) or 0) > 0
if is_too_late then
  is_late, reply[1] = true, struct.pack('<dd', now, 1)
end

local function prepare(op)
  local kind = kinds[op.kind]
  if is_too_late and op.is_quota then
    op.action = LOOK
  elseif op.action == RESET then
    redis.call('DEL', op.key)
    records[op.key], changed[op.key] = nil, nil
  elseif op.action == REFUND or op.action == CREDIT then
    kind.look(op)
    kind[op.action == REFUND and 'refund' or 'credit'](op)
  elseif op.action == CORRECT then
    kind.look(op)
    op.is_corrected = correct(op)
  end
  kind.look(op)
  op.admits = op.used <= op.allowed or op.is_seen
end

local function finish(op, refused)
  -- Whoever sent a late commit has given up on it.
  local charges = op.action == SURCHARGE
    or op.action == COMMIT and op.admits and not is_late
      and not refused[ENFORCE] and not (op.mode == REHEARSE and refused[REHEARSE])
  local spare = 0
  if op.is_seen or op.action == CORRECT and op.is_corrected then
    charges, spare = false, 1
  elseif charges then
    spare = max(0, min(op.spare, floor((op.unhindered - op.used - op.amount) / op.unit) + 1))
    if op.amount + spare > 0 then
      kinds[op.kind].add(op, op.amount + spare * op.unit)
    end
  end
  local effect = charges and CHARGED or op.action == REFUND and REFUNDED or UNCHANGED
  needs_receipt = needs_receipt or op.is_quota and effect ~= UNCHANGED
  reply[#reply + 1] = struct.pack(ANSWER, op.admits and 1 or 0, effect, op.count, op.ends_in, op.earlier, op.mark, spare)
end

-- Jobs reuse these tables, since making one costs more than an op's arithmetic.
local job, size, refused, position = {}, 0, {}, 1
local keys, input, unpack_op = KEYS, ARGV[2], struct.unpack
for index = 1, #keys do
  size = size + 1
  local op, is_last = job[size] or {
    key = 0, action = 0, kind = 0, mode = 0, amount = 0, allowed = 0, window = 0, boundary = 0, mark = 0, spare = 0,
    unit = 0, unhindered = 0, count = 0, ends_in = 0, earlier = 0, used = 0, admits = false, is_seen = false,
    is_quota = false,
  }, nil
  op.action, op.kind, op.mode, is_last, op.amount, op.allowed, op.window, op.boundary, op.mark, op.spare, op.unit,
    op.unhindered, position = unpack_op('<BBBBdddddddd', input, position)
  if op.action == CORRECT then
    local is_wanted
    is_wanted, op.position, op.ends_after, op.receipt, position = unpack_op('<dddI4c0', input, position)
    op.is_wanted, op.is_aligned = is_wanted == 1, op.boundary > 0
  end
  job[size], op.key, op.count, op.ends_in, op.earlier, op.is_seen = op, keys[index], 0, 0, 0, false
  op.is_quota = op.kind ~= RATE and op.kind ~= SLOTS
  prepare(op)
  refused[op.mode] = refused[op.mode] or not op.admits
  if is_last == 1 then
    for number = 1, size do
      finish(job[number], refused)
    end
    size, refused[ENFORCE], refused[REHEARSE] = 0, false, false
  end
end

for key, expiry in pairs(changed) do
  local record = records[key]
  redis.call('SET', key, struct.pack('<ddd', record[1], record[2], record[3]), 'PX', keep_until(expiry))
end
if needs_receipt and own_receipt ~= '' then
  try('SET', own_receipt, table.concat(reply, '', 2), 'PX', ARGV[4])
end
if #ARGV > 4 then
  try('DEL', unpack(ARGV, 5))
end
return table.concat(reply)
