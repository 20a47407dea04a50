"""The same limits, spelled for stock nginx, for our module and for lua-resty-limit-traffic.

Bursts and quotas outlast any run, so that every request takes the passing path. Refusals are
logged at a level that the error log leaves out.
"""

import math
from dataclasses import replace

from .model import Limits, Variant

BYTES_PER_KEY = {Variant.STOCK: 128, Variant.OURS: 32, Variant.LUA: 128}
PREFIX = {Variant.STOCK: "limit", Variant.OURS: "limit_traffic"}
SECONDS = {"s": 1, "m": 60, "h": 3600}
AMPLE_BURST = 100_000_000
AMPLE_QUOTA = 50_000_000_000


def zone_megabytes(variant: Variant, keys: int) -> int:
    """The documented size, and a little for the allocator's own use."""
    return math.ceil(keys * BYTES_PER_KEY[variant] * 1.02 / 2**20)


def rate(
    variant: Variant,
    speed: str = "100r/s",
    *,
    burst: int = AMPLE_BURST,
    megabytes: int = 1,
    options: str = "",
) -> Limits:
    """One rate limit. With no burst, the same zone refuses a key that owes anything."""
    if variant is Variant.LUA:
        return _lua_rate(speed, burst, megabytes)
    prefix = PREFIX[variant]
    use = f"{prefix}_req zone={variant}"
    return Limits(
        http=f"""
            {prefix}_req_zone $args zone={variant}:{megabytes}m rate={speed} {options};
            {prefix}_req_log_level info;
        """,
        location=f"{use} burst={burst} nodelay;" if burst else f"{use};",
        proof=f"{use};",
    )


def lasting_rate(variant: Variant, megabytes: int, options: str = "") -> Limits:
    """A rate so slow that one request keeps a key live. Stock has none below 1r/m."""
    speed = "1r/h" if variant is Variant.OURS else "1r/m"
    return rate(variant, speed, burst=10_000, megabytes=megabytes, options=options)


def conn(variant: Variant) -> Limits:
    """One conn limit. It has no proof, since a request that has ended leaves no trace in it."""
    prefix = PREFIX[variant]
    return Limits(
        http=f"{prefix}_conn_zone $args zone={variant}:1m;",
        location=f"{prefix}_conn {variant} 1000;"
        if variant is Variant.STOCK
        else f"{prefix}_conn zone={variant} max=1000;",
    )


def two_rates_and_conn(variant: Variant) -> Limits:
    first = rate(variant)
    if variant is Variant.LUA:
        return replace(first, http=_LUA_COMBINED_HTTP, location=_LUA_COMBINED_LOCATION)
    prefix = PREFIX[variant]
    return replace(
        first,
        http=f"""{first.http}
            {prefix}_req_zone  $args zone={variant}_b:1m rate=200r/s;
            {prefix}_conn_zone $args zone={variant}_c:1m;
        """,
        location=f"""{first.location}
            {prefix}_req  zone={variant}_b burst={AMPLE_BURST} nodelay;
            {prefix}_conn {variant}_c 1000;
        """,
    )


def quota(algorithm: str, limit: int = AMPLE_QUOTA, megabytes: int = 1) -> Limits:
    """One of our quotas. All of it can be had only by a key that has used none."""
    use = "limit_traffic_count zone=ours"
    at_once = algorithm != "log"
    return Limits(
        http=f"""
            limit_traffic_count_zone $args zone=ours:{megabytes}m limit={limit} window=1y
                                     algorithm={algorithm};
            limit_traffic_log_level info;
        """,
        location=f"{use};",
        proof=f"{use} cost={limit};" if at_once else f"{use};",
        proof_requests=1 if at_once else limit,
    )


def lua_quota() -> Limits:
    return Limits(
        http="""
            lua_shared_dict lua 1m;
            init_by_lua_block {
                local count = require "resty.limit.count"
                package.loaded.measured = assert(count.new("lua", 1e9, 3600))
            }
        """,
        location=_lua_access("measured"),
        proof="""access_by_lua_block {
            local _, remaining = require("measured"):incoming(ngx.var.args, true)
            if remaining < 1e9 - 1 then return ngx.exit(503) end
        }""",
    )


def _lua_rate(speed: str, burst: int, megabytes: int) -> Limits:
    """Limiters are made once and not for each request, which is the library at its cheapest."""
    requests, unit = speed.split("r/")
    per_second = int(requests) / SECONDS[unit]
    return Limits(
        http=f"""
            lua_shared_dict lua {megabytes}m;
            init_by_lua_block {{
                local req = require "resty.limit.req"
                package.loaded.measured = assert(req.new("lua", {per_second}, {burst}))
                package.loaded.strict = assert(req.new("lua", {per_second}, 0))
            }}
        """,
        location=_lua_access("measured"),
        proof=_lua_access("strict"),
    )


def _lua_access(limiter: str) -> str:
    return f"""access_by_lua_block {{
        local delay, why = require("{limiter}"):incoming(ngx.var.args, true)
        if not delay then return ngx.exit(why == "rejected" and 503 or 500) end
    }}"""


_LUA_COMBINED_HTTP = f"""
    lua_shared_dict lua 1m;
    lua_shared_dict lua_b 1m;
    lua_shared_dict lua_c 1m;
    init_by_lua_block {{
        local req, conn = require "resty.limit.req", require "resty.limit.conn"
        require "resty.limit.traffic"
        package.loaded.strict = assert(req.new("lua", 100, 0))
        package.loaded.measured = {{
            assert(req.new("lua", 100, {AMPLE_BURST})),
            assert(req.new("lua_b", 200, {AMPLE_BURST})),
            (assert(conn.new("lua_c", 1000, 0, 0.5))),
        }}
    }}
"""

_LUA_COMBINED_LOCATION = """
    access_by_lua_block {
        local key = ngx.var.args
        if not require("resty.limit.traffic").combine(require "measured", {key, key, key}) then
            return ngx.exit(503)
        end
    }
    log_by_lua_block { require("measured")[3]:leaving(ngx.var.args) }
"""
