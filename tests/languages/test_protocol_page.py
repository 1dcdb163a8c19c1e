import os
import re
import subprocess
from importlib import import_module

from tests import needs

PAGE = (needs.ROOT / "docs/protocol.md").read_text(encoding="utf-8")


def test_the_map_names_every_call_of_every_service():
    protos = list((needs.ROOT / "proto/guandan/v1").glob("*_service.proto"))
    assert protos
    for proto in protos:
        [service] = import_module(f"guandan.v1.{proto.stem}_pb2").DESCRIPTOR.services_by_name.values()
        [row] = [line for line in PAGE.splitlines() if line.startswith(f"| `{service.name}` |")]
        assert set(re.findall(r"`(\w+)`", row)) == {service.name, *service.methods_by_name}


def test_the_grpcurl_examples_play_a_deal(server_process, tmp_path):
    needs.program("grpcurl")
    script = "\n".join(re.findall(r"```bash\n(.*?)```", PAGE, re.DOTALL))
    result = subprocess.run(
        [needs.program("bash"), "-euo", "pipefail", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"GUANDAN_SERVER": server_process.start().grpc_address},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 0, result.stderr
    in_order = ["grpc.health.v1.Health", "message Turn", "legal_actions", "ACTION_SOURCE_PLAYER", "REASON_FINISHED"]
    in_order += ["END_REASON_DEALS_PLAYED", "refused, as it should be"]
    assert re.search(".*".join(in_order), result.stdout, re.DOTALL), result.stdout
    assert "STALE_TURN" in result.stderr
