-- A call that changes a quota leaves its reply behind as a receipt. So a sender that gets no reply can later correct
-- what the call did, and can repeat that correction without harm. `receipt.rs` has the sender's side.

local ANSWER = '<ddddddd'
local ANSWER_SIZE = 56
-- The second number of an answer.
local UNCHANGED, CHARGED, REFUNDED = 0, 1, 2
-- A call that has been given up cannot be under way for longer than this, in microseconds.
local LONGEST_DELIVERY = 600e6

-- Receipts lie in the slot of the call's keys, but are not among them: Redis would refuse a call with a key that does
-- not exist yet for as long as the slot migrates. Then only these commands fail, and this returns nothing.
local function try(...)
  local result = redis.pcall(...)
  if type(result) ~= 'table' then
    return result
  end
end

-- Each adds to the window that ends at `ends` if `amount` is above zero, and otherwise takes from it.
local corrections = {}

corrections[WINDOW] = function(op, amount, ends)
  if amount > 0 then
    op.ends = op.count + op.earlier == 0 and ends or op.ends
    window.add(op, amount)
  elseif op.mark > 0 then
    op.amount = -amount
    window.refund(op)
  else
    window.add(op, amount)
  end
end

corrections[SLIDING] = corrections[WINDOW]

corrections[LOG] = function(op, amount, ends)
  for _ = 1, math.abs(amount) do
    if amount > 0 then
      -- Requests of one microsecond have the same mark, and may come in different corrections.
      while redis.call('ZADD', op.key, 'NX', ends, member(op)) == 0 do
        op.mark = op.mark + 1
      end
      redis.call('PEXPIRE', op.key, keep_until(now + op.window))
    else
      entries.refund(op)
    end
    op.mark = op.mark + 1
  end
end

corrections[VALUES] = function(op, amount, ends)
  op.ends = op.count == 0 and ends or op.ends
  values[amount > 0 and 'add' or 'refund'](op)
end

-- The sender knows the end of an aligned window only to within a round trip, but such an end is a whole second.
local function end_of_corrected_window(op)
  local grain = op.is_aligned and op.window % 1e6 == 0 and 1e6 or 1000
  return floor((now + op.ends_after) / grain + 0.5) * grain
end

-- Makes the op at `op.position` of the call with `op.receipt` one that has run if `op.is_wanted`, and otherwise one
-- that has not. Returns false if that is not possible now.
local function correct(op)
  local life = try('PTTL', op.receipt)
  if is_late or not life then
    return false
  end
  local receipt, start = redis.call('GET', op.receipt) or '', op.position * ANSWER_SIZE
  receipt = receipt .. string.rep('\0', start + ANSWER_SIZE - #receipt)
  local _, effect, _, _, _, mark, spare = struct.unpack(ANSWER, receipt, start + 1)
  local ends, keep = end_of_corrected_window(op), now + max(life * 1000, LONGEST_DELIVERY)
  if op.is_wanted and effect == UNCHANGED and ends > now then
    corrections[op.kind](op, op.amount, ends)
    effect, keep = CHARGED, max(keep, min(ends, now + ARGV[4] * 1000))
  elseif not op.is_wanted and effect ~= UNCHANGED then
    op.mark = mark
    corrections[op.kind](op, -(op.amount + spare), ends)
    effect = UNCHANGED
  end
  -- Written in any case, since it also stops a call that has yet to arrive.
  local answer = struct.pack(ANSWER, 0, effect, 0, 0, 0, mark, spare)
  receipt = receipt:sub(1, start) .. answer .. receipt:sub(start + ANSWER_SIZE + 1)
  redis.call('SET', op.receipt, receipt, 'PX', keep_until(keep))
  return true
end

