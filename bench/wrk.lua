-- Requests the URL with a random key, and prints the results as JSON. Its argument is how many keys.

local template, keys
local threads = 0

function setup(thread)
    threads = threads + 1
    thread:set("seed", threads)
end

function init(args)
    math.randomseed(seed)
    keys = tonumber(args[1])
    template = "GET " .. wrk.path .. "?%08d HTTP/1.1\r\nHost: b\r\n\r\n"
end

function request()
    return template:format(math.random(keys) - 1)
end

function done(summary, latency)
    local errors = summary.errors
    print(string.format(
        '{"requests": %d, "microseconds": %d, "p99": %d, "bad_statuses": %d, "socket_errors": %d}',
        summary.requests, summary.duration, latency:percentile(99), errors.status,
        errors.connect + errors.read + errors.write + errors.timeout))
end
