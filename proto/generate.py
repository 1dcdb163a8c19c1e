"""Regenerate the committed Python stubs from the .proto files, or with --check fail if they are stale."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

PROTO = Path(__file__).resolve().parent
UNUSED = "peer.proto"

# The generators add checks that refuse a grpcio or protobuf older than themselves, though the code runs on far older
# ones. clients/python/pyproject.toml states the oldest, and tests/packaging runs the stubs on them.
VERSION_CHECKS = re.compile(
    rb"""^(
        from[ ]google.protobuf[ ]import[ ]runtime_version.*?\n
        | _runtime_version.ValidateProtobufRuntimeVersion\(.*?^\)\n
        | GRPC_GENERATED_VERSION[ ]=.*?^[ ]{4}\)\n\n
        | GRPC_(GENERATED_)?VERSION:[ ]str\n
    )""",
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)


def generate(out: Path) -> dict[str, bytes]:
    plugins = Path(sys.executable).parent
    sources = sorted(str(path.relative_to(PROTO)) for path in PROTO.rglob("*.proto") if path.name != UNUSED)
    # The replicas' own service is carried by their links, and so needs no gRPC stubs.
    public = [source for source in sources if "internal" not in Path(source).parts]
    services = [source for source in public if "\nservice " in (PROTO / source).read_text(encoding="utf-8")]
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I."]
    for files, builtin, typed in ((sources, "python", "mypy"), (services, "grpc_python", "mypy_grpc")):
        plugin = f"--plugin=protoc-gen-{typed}={plugins / f'protoc-gen-{typed}'}"
        outputs = [f"--{builtin}_out={out}", f"--{typed}_out=quiet:{out}"]
        subprocess.run([*protoc, plugin, *outputs, *files], cwd=PROTO, check=True)
    return {name: VERSION_CHECKS.sub(b"", code) for name, code in stubs_in(out).items()}


def stubs_in(root: Path) -> dict[str, bytes]:
    return {str(path.relative_to(root)): path.read_bytes() for path in root.glob("**/v1/*_pb2*")}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        fresh, committed = generate(Path(scratch)), stubs_in(PROTO)
    stale = sorted(name for name in fresh.keys() | committed.keys() if fresh.get(name) != committed.get(name))
    if stale and "--check" in sys.argv:
        sys.exit(f"stale stubs, run `make stubs`: {', '.join(stale)}")
    for name in stale:
        if name in fresh:
            (PROTO / name).write_bytes(fresh[name])
        else:
            (PROTO / name).unlink()


if __name__ == "__main__":
    main()
