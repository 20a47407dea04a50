"""Runs nginx on loopback, with a location for each variant."""

import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .model import BenchError, Limits, Setup, Variant
from .process import HOST, free_port, serving

# `configured` relies on these, and so gives them to every nginx.
MAIN_DIRECTIVES = "daemon off; pid nginx.pid; error_log error.log;"

CONFIGURATION = """
{modules}
{processes};
events {{}}
http {{
    access_log off;
    keepalive_requests 1000000000;
    keepalive_timeout 1h;
    # Holds a whole batch of pipelined requests.
    client_header_buffer_size 16k;
    {temp_paths}
    {lua_path}
    {zones}
    server {{
        # Without reuseport, one worker would accept most connections.
        listen {host}:{port} reuseport;
        {locations}
        location /verify/ {{ {proofs} {api} }}
    }}
}}
"""


@dataclass(frozen=True)
class Server:
    pid: int
    address: tuple[str, int]
    prefix: Path


def describe(nginx: Path) -> str:
    """The output of `nginx -V`."""
    return subprocess.run([nginx, "-V"], capture_output=True, text=True, check=True).stderr


def lua_modules(nginx: Path) -> list[Path]:
    """The modules that run Lua, in the order that they load."""
    names = ("ndk_http_module.so", "ngx_http_lua_module.so")
    return _installed_modules(nginx, names, "Lua", "libnginx-mod-http-lua")


def njs_module(nginx: Path) -> Path:
    return _installed_modules(nginx, ["ngx_http_js_module.so"], "njs", "libnginx-mod-http-js")[0]


def _installed_modules(nginx: Path, names: Sequence[str], kind: str, package: str) -> list[Path]:
    directory = re.search(r"--modules-path=(\S+)", describe(nginx))
    modules = [Path(directory[1], name) for name in names] if directory else []
    if not modules or not all(module.is_file() for module in modules):
        raise BenchError(f"{nginx} has no {kind} module. Debian's is {package}")
    return modules


def temp_paths(nginx: Path) -> str:
    """Directives that replace the compiled-in paths, which may be closed to this user."""
    flags = describe(nginx)
    return "\n".join(
        f"{name}_temp_path {name}_temp;"
        for name in ("client_body", "fastcgi", "proxy", "scgi", "uwsgi")
        if f"--without-http_{name}_module" not in flags
    )


def running(
    setup: Setup,
    variants: Mapping[Variant, Limits],
    *,
    workers: int | None = None,
    wrapper: Sequence[str] = (),
    files: Mapping[str, str] | None = None,
    locations: Mapping[str, str] | None = None,
) -> AbstractContextManager[Server]:
    """Runs nginx until leaving: one process, unless `workers` is given."""
    configure = partial(_configuration, setup, variants, locations or {}, workers)
    return configured(setup, configure, wrapper, files)


@contextmanager
def configured(
    setup: Setup,
    configure: Callable[[int], str],
    wrapper: Sequence[str] = (),
    files: Mapping[str, str] | None = None,
) -> Iterator[Server]:
    """Runs nginx with what `configure` writes for a port. Fails if it logs errors."""
    with tempfile.TemporaryDirectory() as directory:
        prefix, port = Path(directory), free_port()
        # Under root, workers run as another user.
        prefix.chmod(0o755)
        for name, text in {"nginx.conf": configure(port), **(files or {})}.items():
            (prefix / name).write_text(text)
            (prefix / name).chmod(0o644)
        command = [*wrapper, str(setup.nginx), "-p", f"{prefix}/", "-c", "nginx.conf"]
        command += ["-e", "stderr", "-g", MAIN_DIRECTIVES]
        try:
            with serving("nginx", command, prefix / "nginx.pid") as pid:
                yield Server(pid, (HOST, port), prefix)
        except BenchError as error:
            raise BenchError("\n".join([str(error), *_errors(prefix)])) from None
        if errors := _errors(prefix):
            raise BenchError("\n".join(["nginx logged errors", *errors]))


def _errors(prefix: Path) -> list[str]:
    log = prefix / "error.log"
    return log.read_text(errors="replace").splitlines()[:3] if log.exists() else []


def _configuration(
    setup: Setup,
    variants: Mapping[Variant, Limits],
    locations: Mapping[str, str],
    workers: int | None,
    port: int,
) -> str:
    modules = [setup.module] if Variant.OURS in variants else []
    measured = {variant.path: limits.location for variant, limits in variants.items()}
    has_api = any(limits.api for limits in variants.values())
    lua_path = ""
    if Variant.LUA in variants:
        modules += lua_modules(setup.nginx)
        lua_path = f'lua_package_path "{setup.lua_library}/?.lua;;";'
    return CONFIGURATION.format(
        modules="\n".join(f'load_module "{module}";' for module in modules),
        processes=f"worker_processes {workers}" if workers else "master_process off",
        temp_paths=temp_paths(setup.nginx),
        lua_path=lua_path,
        zones="\n".join(limits.http for limits in variants.values()),
        api="location /verify/api/ { limit_traffic_api write=on; }" if has_api else "",
        host=HOST,
        port=port,
        locations="\n".join(
            f"location = {path} {{ {directives} empty_gif; }}"
            for path, directives in {**measured, **locations}.items()
        ),
        proofs="\n".join(
            f"location = {variant.proof_path} {{ {limits.proof} empty_gif; }}"
            for variant, limits in variants.items()
        ),
    )
